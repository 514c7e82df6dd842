package agentconfig

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
)

const lockFile = "musterd.lock"

// ErrLocked is wrapped by the error for a folder that is in use.
var ErrLocked = errors.New("another musterd is running")

// Lock keeps any other musterd out of the folder until unlock is called, or
// this process ends.
func (d Dir) Lock() (unlock func(), err error) {
	file, err := os.OpenFile(d.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Annotate(err, "opening the data folder")
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w in %s", ErrLocked, d)
		}
		return nil, errors.Annotatef(err, "locking %s", d)
	}
	return func() { _ = file.Close() }, nil
}

// WritePid records this process as the folder's agent.
func (d Dir) WritePid() error {
	return atomicfile.Write(d.Path(PidFile), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
}

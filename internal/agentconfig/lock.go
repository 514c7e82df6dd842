package agentconfig

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/muster-ha/muster/internal/atomicfile"
)

// Lock keeps any other musterd out of the folder until unlock is called, or
// this process ends.
func (d Dir) Lock() (unlock func(), err error) {
	folder, err := os.Open(string(d))
	if err != nil {
		return nil, fmt.Errorf("opening the data folder: %w", err)
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another musterd is running in %s", d)
		}
		return nil, fmt.Errorf("locking %s: %w", d, err)
	}
	return func() { _ = folder.Close() }, nil
}

// WritePid records this process as the folder's agent.
func (d Dir) WritePid() error {
	return atomicfile.Write(d.Path(PidFile), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
}

package agentconfig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/atomicfile"
)

const (
	// originFile holds a digest of where an agent first ran in the folder.
	originFile = "origin"
	// hardwareID differs between a virtual machine and its clone.
	hardwareID = "/sys/class/dmi/id/product_uuid"
)

// Origin says whether the folder is where an agent first ran in it, and notes
// the place if this is the first time. A copy has another inode, or is on a host
// with another name or other hardware.
func (d Dir) Origin() (api.Folder, error) {
	var folder syscall.Stat_t
	if err := syscall.Stat(string(d), &folder); err != nil {
		return "", errors.Annotatef(err, "%s", d)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return "", err
	}
	// Not every host has one, and only root may read it.
	hardware, _ := os.ReadFile(hardwareID)
	here := fmt.Appendf(nil, "%x\n", sha256.Sum256(fmt.Appendln(nil, folder.Ino, hostname, string(hardware))))

	switch first, err := os.ReadFile(d.Path(originFile)); {
	case errors.Is(err, os.ErrNotExist):
		return api.OriginalFolder, atomicfile.Write(d.Path(originFile), here, 0o600)
	case err != nil:
		return "", err
	case bytes.Equal(first, here):
		return api.OriginalFolder, nil
	default:
		return api.CopiedFolder, nil
	}
}

// SetRefusedCopy sets [Config.RefusedCopy].
func (l *Live) SetRefusedCopy(refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if config := l.Get(); config.RefusedCopy != refused {
		config.RefusedCopy = refused
		l.current.Set(config)
	}
}

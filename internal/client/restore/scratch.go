package restore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/juju/errors"
)

const scratchPrefix = "muster-unpacked-"

// NewScratch makes a private folder to unpack a backup in. Such a folder holds
// the cluster's keys in clear, so it also deletes those that killed restores left.
func NewScratch() (dir string, remove func(), err error) {
	sweepScratch()
	if dir, err = os.MkdirTemp("", scratchPrefix); err != nil {
		return "", nil, errors.Annotate(err, "making a folder to unpack the backup in (TMPDIR names another place)")
	}
	// Where folders cannot be locked, none is swept either.
	lock, _ := tryLock(dir, os.O_RDONLY|syscall.O_DIRECTORY)
	return dir, func() {
		_ = os.RemoveAll(dir)
		_ = lock.Close()
	}, nil
}

func sweepScratch() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) || !entry.IsDir() {
			continue
		}
		dir := filepath.Join(os.TempDir(), entry.Name())
		// The maker of an empty one may be about to lock it.
		if files, _ := os.ReadDir(dir); len(files) == 0 {
			continue
		}
		if lock, err := tryLock(dir, os.O_RDONLY|syscall.O_DIRECTORY); err == nil {
			_ = os.RemoveAll(dir)
			_ = lock.Close()
		}
	}
}

package restore

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/juju/errors"
)

// tryLock opens a file or a folder, and locks it until it is closed or the process
// ends. It fails with EWOULDBLOCK if another process has the lock.
func tryLock(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, errors.Annotatef(err, "locking %s", path)
	}
	return file, nil
}

// lock keeps a second restore from taking this one's node for a leftover.
func (r *Restore) lock() (*os.File, error) {
	if err := os.MkdirAll(r.store.Dir(), 0o700); err != nil {
		return nil, err
	}
	name := "restore-" + url.PathEscape(string(r.Backup.Cluster.UUID)) + ".lock"
	lock, err := tryLock(filepath.Join(r.store.Dir(), name), os.O_CREATE|os.O_RDWR)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Errorf("another restore-backup of %q is running on this client; nothing was changed", r.Name)
	}
	return lock, err
}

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

package execrunner

import (
	stderrors "errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

const (
	// journalKeep outlasts any caller who could send a command again.
	journalKeep   = 2 * shellcommand.MaxTimeout
	pruneInterval = time.Hour
)

// journal has an empty file for each command that this machine has been sent,
// so that one which reboots the machine is not run again afterwards.
type journal struct {
	dir    string
	pruned time.Time
}

// enter durably records an id, and reports whether it is new.
func (j *journal) enter(id string, now time.Time) (isNew bool, err error) {
	if err = os.Mkdir(j.dir, 0o700); err == nil {
		err = atomicfile.SyncDir(filepath.Dir(j.dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	file, err := os.OpenFile(filepath.Join(j.dir, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if now.Sub(j.pruned) > pruneInterval {
		j.prune(now)
	}
	return true, stderrors.Join(file.Sync(), file.Close(), atomicfile.SyncDir(j.dir))
}

// prune leaves for next time whatever it cannot remove.
func (j *journal) prune(now time.Time) {
	j.pruned = now
	entries, _ := os.ReadDir(j.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > journalKeep {
			_ = os.Remove(filepath.Join(j.dir, entry.Name()))
		}
	}
}

package blobs

import (
	stderrors "errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Grace is how long a file may wait for the command that names it. A file that the state
// does not name is deleted at its expiry, which is this long after its modification time.
const Grace = 2 * time.Hour

// Touch makes a file look as if it had just arrived. If it succeeds, the file is not being deleted.
func (d Dir) Touch(digest domain.Digest) error {
	return d.locked(func() error { return os.Chtimes(d.Path(digest), time.Time{}, time.Now()) })
}

// Expiries returns when each entry of the folder expires, by name. Some may be left over from a failed write.
func (d Dir) Expiries() map[domain.Digest]time.Time {
	// A folder that cannot be read has nothing that could be deleted.
	entries, _ := os.ReadDir(string(d))
	expiries := make(map[domain.Digest]time.Time, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			expiries[domain.Digest(entry.Name())] = info.ModTime().Add(Grace)
		}
	}
	return expiries
}

// Shorten brings a file's expiry forward, unless it has been touched since its expiry was read.
func (d Dir) Shorten(digest domain.Digest, read, to time.Time) error {
	return d.ifUntouched(digest, read, func() error { return os.Chtimes(d.Path(digest), time.Time{}, to.Add(-Grace)) })
}

// Delete removes a file, unless it has been touched since its expiry was read.
func (d Dir) Delete(digest domain.Digest, read time.Time) error {
	return d.ifUntouched(digest, read, func() error { return os.RemoveAll(d.Path(digest)) })
}

func (d Dir) ifUntouched(digest domain.Digest, expiry time.Time, change func() error) error {
	return d.locked(func() error {
		if info, err := os.Lstat(d.Path(digest)); err != nil || !info.ModTime().Add(Grace).Equal(expiry) {
			return nil
		}
		return change()
	})
}

func (d Dir) locked(change func() error) error {
	folder, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return change()
}

// PutNamed is Put for a file that the state names already, and that so needs no grace.
// If an upload brings the same file meanwhile, that one stays, with its grace.
func (d Dir) PutNamed(digest domain.Digest, content io.Reader) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(string(d), ".fetching-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := Dir(staging).Put(digest, content); err != nil {
		return err
	}
	staged := filepath.Join(staging, string(digest))
	if err := os.Chtimes(staged, time.Time{}, time.Now().Add(-2*Grace)); err != nil {
		return err
	}
	if err = os.Link(staged, d.Path(digest)); errors.Is(err, os.ErrExist) {
		return nil
	}
	return stderrors.Join(err, atomicfile.SyncDir(string(d)))
}

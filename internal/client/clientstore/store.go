// Package clientstore keeps what the muster command knows of its controllers.
//
// The files live under MUSTER_DATA:
//
//	client.json                            the current controller
//	controllers/<name>/controller.json     how to reach one, and as whom
//	controllers/<name>/private/            other records, removed with it
//
// Each is private to the user, carries a format version and is replaced
// atomically. Writers take a file lock, so concurrent commands lose nothing.
//
// A missing controller or record is an errors.NotFound, and a controller name that is
// taken is an errors.AlreadyExists.
package clientstore

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/juju/errors"
)

// DataVariable is the environment variable that says where the files are.
const DataVariable = "MUSTER_DATA"

const (
	privateDir  fs.FileMode = 0o700
	privateFile fs.FileMode = 0o600
)

// Store is one folder of client files. It is safe for concurrent use, also by
// several processes.
type Store struct{ dir string }

// Default opens the store that MUSTER_DATA names, or ~/.local/share/muster.
func Default() (*Store, error) {
	if dir := os.Getenv(DataVariable); dir != "" {
		return Open(dir)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, fmt.Errorf("%w; set %s", err, DataVariable)
	}
	return Open(filepath.Join(home, ".local", "share", "muster"))
}

// Open returns the store in dir, which is created at the first write.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, errors.Annotate(err, "finding the client's folder")
	}
	return &Store{dir: dir}, nil
}

// Dir returns the store's absolute path.
func (s *Store) Dir() string { return s.dir }

// Locked runs change while holding the store's lock, for files in Dir that the
// store does not manage. change must not call the store's writing methods.
func (s *Store) Locked(change func() error) error {
	if err := os.MkdirAll(s.dir, privateDir); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(s.dir, "client.lock"), os.O_CREATE|os.O_RDWR, privateFile)
	if err != nil {
		return err
	}
	// Closing the file gives up the lock.
	defer func() { _ = lock.Close() }()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
		if err == nil {
			return change()
		}
		if !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("locking %s: %w", lock.Name(), err)
		}
	}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// CheckName says why name cannot be a controller's.
func CheckName(name string) error { return checkName("controller", name) }

func checkName(kind, name string) error {
	if !validName.MatchString(name) {
		return errors.Errorf(`%s name %q is not valid: use up to 100 letters, digits, ".", "_" and "-", starting with a letter or digit`, kind, name)
	}
	return nil
}

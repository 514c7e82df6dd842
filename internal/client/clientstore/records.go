package clientstore

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/juju/errors"
)

func (s *Store) privateFolder(name string) string { return filepath.Join(s.folder(name), "private") }

func (s *Store) recordPath(controller, record string) (string, error) {
	if err := checkName("record", record); err != nil {
		return "", err
	}
	if _, err := s.Controller(controller); err != nil {
		return "", err
	}
	return filepath.Join(s.privateFolder(controller), record+".json"), nil
}

// WriteRecord saves a value as JSON in a controller's private folder.
func (s *Store) WriteRecord(controller, record string, value any) error {
	return s.Locked(func() error {
		path, err := s.recordPath(controller, record)
		if err != nil {
			return err
		}
		return writeFile(path, value)
	})
}

// DeleteRecord removes what WriteRecord saved, if it is there.
func (s *Store) DeleteRecord(controller, record string) error {
	path, err := s.recordPath(controller, record)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ReadRecord decodes what WriteRecord saved.
func (s *Store) ReadRecord(controller, record string, into any) error {
	path, err := s.recordPath(controller, record)
	if err != nil {
		return err
	}
	err = readFile(path, into)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("record %q of controller %q %w", record, controller, errors.NotFound)
	}
	return err
}

// ChangeRecord reads a record into value, calls change and saves value again,
// while no other command can write.
func (s *Store) ChangeRecord(controller, record string, value any, change func()) error {
	return s.Locked(func() error {
		path, err := s.recordPath(controller, record)
		if err != nil {
			return err
		}
		if err := s.ReadRecord(controller, record, value); err != nil {
			return err
		}
		change()
		return writeFile(path, value)
	})
}

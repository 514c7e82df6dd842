package backup

import (
	"cmp"
	"fmt"
	"io"

	"github.com/juju/errors"
)

// WriteError is a fault of the place that a backup is saved or unpacked to,
// such as a full disk. It says nothing against the backup.
type WriteError struct {
	Path string
	Err  error
}

func (e *WriteError) Error() string { return fmt.Sprintf("cannot write to %s: %v", e.Path, e.Err) }

func (e *WriteError) Unwrap() error { return e.Err }

// writing returns a file operation's error, if any, as a WriteError.
func writing(path string, err error) error {
	if err == nil {
		return nil
	}
	// The wrapper would name a temporary file.
	return &WriteError{Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
}

// destination is a writer that fails with a WriteError.
type destination struct {
	file io.Writer
	path string
}

func (d destination) Write(data []byte) (int, error) {
	written, err := d.file.Write(data)
	return written, writing(d.path, err)
}

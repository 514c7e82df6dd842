package manual

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// lastEntry ends an archive, to show host.sh that all of it arrived.
const lastEntry = ".complete"

// upload runs an action with an archive of the files as its input.
func (l *login) upload(files []plugins.File, action, record string) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := writeArchive(writer, files)
		_ = writer.Close()
		written <- err
	}()
	_, err := l.run(reader, action, record)
	_ = reader.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return plugins.Errorf(plugins.Invalid, "packing the agent's files: %w", writeErr)
	}
	return err
}

func writeArchive(w io.Writer, files []plugins.File) error {
	archive := tar.NewWriter(w)
	for _, file := range slices.Concat(files, []plugins.File{{Name: lastEntry, Mode: 0o600}}) {
		if err := addFile(archive, file); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, file plugins.File) error {
	if !fs.ValidPath(file.Name) || file.Name == "." {
		return &fs.PathError{Op: "add", Path: file.Name, Err: errors.New("the name leaves the agent's folder")}
	}
	header := &tar.Header{Name: file.Name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Content))}
	var content io.Reader = bytes.NewReader(file.Content)
	if file.Source != "" {
		source, err := os.Open(file.Source)
		if err != nil {
			return err
		}
		defer func() { _ = source.Close() }()
		info, err := source.Stat()
		if err != nil {
			return err
		}
		content, header.Size = source, info.Size()
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

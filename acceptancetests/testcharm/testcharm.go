// Package testcharm writes small charms for tests.
package testcharm

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Files are a charm's contents, by path. A file that starts with "#!" is executable.
type Files map[string]string

// Named returns the smallest charm: one with a name, and no hooks.
func Named(name string) Files {
	return Files{"metadata.yaml": "name: " + name + "\nsummary: A charm for a test\ndescription: A charm for a test\n"}
}

// With returns a copy that has more files, or other contents for some.
func (f Files) With(more Files) Files {
	all := Files{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// WithMetadata returns a copy with lines added to metadata.yaml.
func (f Files) WithMetadata(yaml string) Files {
	return f.With(Files{"metadata.yaml": f["metadata.yaml"] + yaml + "\n"})
}

// Folder writes the charm to a new temporary folder, and returns its path.
func (f Files) Folder(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range f {
		path := filepath.Join(folder, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), modeOf(content))))
	}
	return folder
}

// Archive writes the charm to a new temporary .charm file, and returns its path.
func (f Files) Archive(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.charm")
	must(t, os.WriteFile(path, f.Zip(t), 0o600))
	return path
}

// Zip returns the charm's archive. The same files give the same bytes, and no path is checked.
func (f Files) Zip(t testing.TB) []byte {
	t.Helper()
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(modeOf(f[name]))
		file, err := writer.CreateHeader(header)
		must(t, err)
		_, err = file.Write([]byte(f[name]))
		must(t, err)
	}
	must(t, writer.Close())
	return archive.Bytes()
}

// SHA256 returns the name under which a controller keeps a charm's archive or a resource.
func SHA256(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func modeOf(content string) fs.FileMode {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

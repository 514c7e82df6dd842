package formats

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// file is one entry of a tar archive.
type file struct {
	name    string
	mode    int64
	content []byte
}

func readTar(t *testing.T, from io.Reader) (files []file) {
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		files = append(files, file{header.Name, header.Mode, must(io.ReadAll(archive))(t)})
	}
}

func writeTar(t *testing.T, to io.Writer, files []file) {
	archive := tar.NewWriter(to)
	for _, f := range files {
		check(t, archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}))
		must(archive.Write(f.content))(t)
	}
	check(t, archive.Close())
}

func load(t *testing.T, path string) []file {
	return readTar(t, must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))(t))))(t))
}

func save(t *testing.T, path string, files []file) {
	var content bytes.Buffer
	compressed := must(gzip.NewWriterLevel(&content, gzip.BestCompression))(t)
	writeTar(t, compressed, files)
	check(t, compressed.Close())
	check(t, os.WriteFile(path, content.Bytes(), 0o644))
}

// endpointLength is that of every spelling of the cloud's folder, so that one
// can replace another inside a database.
const endpointLength = 200

var placeholder = endpoint("/nonexistent/local")

func endpoint(folder string) string { return strings.Repeat("/", endpointLength-len(folder)) + folder }

func replaceAll(files []file, from, to string) {
	for i := range files {
		files[i].content = bytes.ReplaceAll(files[i].content, []byte(from), []byte(to))
	}
}

// standIn takes the place of the agent's binary.
var standIn = []byte("The agent was here.\n")

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

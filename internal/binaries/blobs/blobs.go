// Package blobs keeps binaries, charms and resources in a folder, each under its SHA-256.
package blobs

import (
	"crypto/sha256"
	"encoding/hex"
	stderrors "errors"
	"hash"
	"io"
	"os"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// URLPath, followed by a digest, is where the API serves a binary.
const URLPath = "/binaries/"

// Dir is a folder of binaries.
type Dir string

// Path returns where a binary is, or would be.
func (d Dir) Path(digest domain.Digest) string { return filepath.Join(string(d), string(digest)) }

// Has reports whether the folder holds a binary.
func (d Dir) Has(digest domain.Digest) bool {
	_, err := os.Stat(d.Path(digest))
	return err == nil
}

// Put stores content, unless it does not have the given digest.
func (d Dir) Put(digest domain.Digest, content io.Reader) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return atomicfile.Copy(d.Path(digest), &checkedReader{content, sha256.New(), digest}, 0o700)
}

// Adopt adds a file that is only ever replaced, never rewritten, without
// copying it. It must be on the same file system.
func (d Dir) Adopt(path string) (domain.Digest, error) {
	digest, _, err := Sum(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	if err := os.Link(path, d.Path(digest)); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return digest, stderrors.Join(d.Touch(digest), atomicfile.SyncDir(string(d)))
}

// Sum returns a file's digest and size.
func Sum(path string) (domain.Digest, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	return digestOf(sum), size, err
}

func digestOf(sum hash.Hash) domain.Digest { return domain.Digest(hex.EncodeToString(sum.Sum(nil))) }

// checkedReader fails at the end of content that has the wrong digest.
type checkedReader struct {
	content io.Reader
	sum     hash.Hash
	want    domain.Digest
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.sum.Write(p[:n])
	if errors.Is(err, io.EOF) {
		if got := digestOf(r.sum); got != r.want {
			return n, errors.Errorf("wrong checksum: got SHA-256 %s, want %s", got, r.want)
		}
	}
	return n, err
}

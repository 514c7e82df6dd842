package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	stderrors "errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

const (
	manifestName   = "manifest.json"
	checksumName   = "manifest.sha256"
	stateName      = "state.db"
	binariesPrefix = "binaries/"
	// maxManifestSize allows for some hundred thousand machines.
	maxManifestSize = 64 << 20
)

// Write writes an archive. open yields the content that has a digest.
func Write(w io.Writer, manifest Manifest, open func(domain.Digest) (io.ReadCloser, error)) error {
	manifest.Format = oldestFormat
	if len(manifest.CharmFiles) > 0 {
		manifest.Format = Format
	}
	text, err := storedjson.Marshal(manifest)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: manifest.Taken.Truncate(time.Second)}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	checksum := checksumOf(text)
	err = stderrors.Join(add(manifestName, int64(len(text)), bytes.NewReader(text)), add(checksumName, int64(len(checksum)), strings.NewReader(checksum)))
	if err != nil {
		return err
	}
	for _, file := range manifest.entries() {
		content, err := open(file.SHA256)
		if err != nil {
			return err
		}
		if err := stderrors.Join(add(file.name, file.Size, content), content.Close()); err != nil {
			return errors.Annotatef(err, "adding %s", file.name)
		}
	}
	return archive.Close()
}

// checksumOf returns the manifest's line as sha256sum would print it.
func checksumOf(manifest []byte) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(manifest), manifestName)
}

// Read checks a whole archive. It hands each file to keep, if that is not nil;
// what keep got is to be trusted only if Read then succeeds.
func Read(r io.Reader, keep func(domain.Digest, io.Reader) error) (Manifest, error) {
	archive := tar.NewReader(r)
	manifest, err := readManifest(archive)
	if err != nil {
		return Manifest{}, err
	}
	for _, file := range manifest.entries() {
		if err := readEntry(archive, file, keep); err != nil {
			return Manifest{}, err
		}
	}
	if header, err := archive.Next(); err == nil {
		return Manifest{}, damaged("its manifest does not list %q", header.Name)
	} else if !errors.Is(err, io.EOF) {
		return Manifest{}, unreadable("its end", err)
	}
	// Encryption authenticates a stream only once it has been read to the end.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return Manifest{}, unreadable("its end", err)
	}
	return manifest, nil
}

func damaged(format string, args ...any) error {
	return errors.Errorf("the backup is damaged: "+format, args...)
}

func unreadable(what string, err error) error {
	// What is read is written as it comes, so a write's failure arrives here too.
	if failed, ok := stderrors.AsType[*WriteError](err); ok {
		return failed
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damaged("it is cut short at %s", what)
	}
	return fmt.Errorf("cannot read the backup at %s: %w", what, err)
}

func readManifest(archive *tar.Reader) (manifest Manifest, err error) {
	header, err := archive.Next()
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, tar.ErrHeader) {
		return manifest, unreadable("its start", err)
	}
	if err != nil || header.Name != manifestName || header.Size > maxManifestSize {
		return manifest, errors.New("this is not a muster backup")
	}
	text, err := io.ReadAll(archive)
	if err != nil {
		return manifest, unreadable(manifestName, err)
	}
	// The version comes first, since a later format may differ in all else.
	var version struct {
		Format int `json:"format"`
	}
	if storedjson.Unmarshal(text, &version) == nil && (version.Format < oldestFormat || version.Format > Format) {
		return manifest, errors.Errorf("the backup has format %d, and this muster reads formats %d to %d", version.Format, oldestFormat, Format)
	}
	want := checksumOf(text)
	if err := expect(archive, checksumName, int64(len(want))); err != nil {
		return manifest, err
	}
	if got, err := io.ReadAll(archive); err != nil {
		return manifest, unreadable(checksumName, err)
	} else if string(got) != want {
		return manifest, damaged("%s has the wrong checksum", manifestName)
	}
	if err = storedjson.Unmarshal(text, &manifest); err == nil {
		err = manifest.check()
	}
	if err != nil {
		return Manifest{}, damaged("%s: %w", manifestName, err)
	}
	return manifest, nil
}

func expect(archive *tar.Reader, name string, size int64) error {
	header, err := archive.Next()
	switch {
	case err != nil:
		return unreadable(name, err)
	case header.Name != name || header.Typeflag != tar.TypeReg || header.PAXRecords["GNU.sparse.size"]+header.PAXRecords["GNU.sparse.realsize"] != "":
		return damaged("it has %q where the plain file %s belongs", header.Name, name)
	case header.Size != size:
		return damaged("%s has %d bytes, not %d", name, header.Size, size)
	}
	return nil
}

func readEntry(archive *tar.Reader, file entry, keep func(domain.Digest, io.Reader) error) error {
	if err := expect(archive, file.name, file.Size); err != nil {
		return err
	}
	sum := sha256.New()
	content := io.TeeReader(archive, sum)
	if keep != nil {
		if err := keep(file.SHA256, content); err != nil {
			return unreadable(file.name, err)
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return unreadable(file.name, err)
	}
	if hex.EncodeToString(sum.Sum(nil)) != string(file.SHA256) {
		return damaged("%s has the wrong checksum", file.name)
	}
	return nil
}

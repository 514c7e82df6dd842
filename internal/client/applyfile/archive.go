package applyfile

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/charm"
)

const (
	bundleFile = "bundle.yaml"
	// An archive may carry its charms.
	maxUnpacked, maxArchiveEntries = 4 << 30, 100_000
)

// IsBundle reports whether a path is a YAML file, or a folder or a zip archive that has a bundle and is no charm.
func IsBundle(path string) bool {
	switch info, err := os.Stat(path); {
	case err != nil:
		return false
	case info.IsDir():
		return holdsBundle(os.DirFS(path))
	case slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))):
		return true
	case !info.Mode().IsRegular():
		return false
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer func() { _ = archive.Close() }()
	return holdsBundle(archive)
}

func holdsBundle(files fs.FS) bool {
	_, noBundle := fs.Stat(files, bundleFile)
	_, noCharm := fs.Stat(files, charm.MetadataFile)
	return noBundle == nil && noCharm != nil
}

// Unpack returns the YAML file of a bundle that may be a folder or an archive. The
// files beside it last until discard is called, which must be done even after an error.
func Unpack(path string) (file string, discard func(), _ error) {
	discard = func() {}
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", discard, err
	case info.IsDir():
		return filepath.Join(path, bundleFile), discard, nil
	case !info.Mode().IsRegular():
		return path, discard, nil
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return path, discard, nil
	}
	defer func() { _ = archive.Close() }()
	var size uint64
	for _, entry := range archive.File {
		// The reader refuses an entry that is longer than it says.
		size += min(entry.UncompressedSize64, maxUnpacked+1)
	}
	if size > maxUnpacked || len(archive.File) > maxArchiveEntries {
		return "", discard, errors.Errorf("%s is too large: a bundle's archive may hold %d files and %d GiB", path, maxArchiveEntries, maxUnpacked>>30)
	}
	folder, err := os.MkdirTemp("", "muster-bundle-")
	if err != nil {
		return "", discard, err
	}
	return filepath.Join(folder, bundleFile), func() { _ = os.RemoveAll(folder) }, errors.Annotatef(os.CopyFS(folder, archive), "unpacking %s", path)
}

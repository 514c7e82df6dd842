// Package charmfile reads, packs and unpacks charms' archives.
package charmfile

import (
	"io"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/charm"
)

// The sizes of the largest archive and of the largest resource.
const (
	MaxSize         = 1 << 30
	MaxResourceSize = 4 << 30
)

// Read checks a whole archive, and returns its definition. It refuses one that muster cannot run.
func Read(archive io.ReaderAt, size int64) (charm.Definition, error) {
	return charm.Definition{}, errors.NotImplementedf("reading a charm")
}

// Pack writes a charm's folder as an archive. The same files always give the same bytes.
func Pack(folder string, to io.Writer) error { return errors.NotImplementedf("packing a charm") }

// Unpack makes a folder hold an archive's files, durably. Of what is there already it deletes only
// what an earlier Unpack put there, which the file at manifestPath lists. It is safe to repeat after a crash.
func Unpack(archivePath, folder, manifestPath string) error {
	return errors.NotImplementedf("unpacking a charm")
}

// Package charmfile reads, packs and unpacks charms' archives.
package charmfile

import (
	"archive/zip"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/charm"
)

// The sizes of the largest archive and of the largest resource.
const (
	MaxSize         = 1 << 30
	MaxResourceSize = 4 << 30
)

const (
	maxUnpackedSize = 4 << 30
	// An archive that unpacks to more than bombSize, and to more than bombRatio times its own size, is a bomb.
	bombSize, bombRatio = 256 << 20, 100
	// maxDirectorySize bounds the zip's list of its files, which is held in memory.
	maxDirectorySize = 32 << 20
	// madeOnUnix and madeOnMacOS are the zip format's numbers for those systems.
	madeOnUnix, madeOnMacOS = 3, 19
)

var errTooLarge = errors.Errorf("the archive is larger than the %d GiB that a charm may be", MaxSize>>30)

// Read checks a whole archive, and returns its definition. It refuses one that muster cannot run.
func Read(archive io.ReaderAt, size int64) (charm.Definition, error) {
	contents, err := open(archive, size)
	if err != nil {
		return charm.Definition{}, err
	}
	if err := checkIsCharm(contents.has); err != nil {
		return charm.Definition{}, contents.explainNesting(err)
	}
	files := map[string][]byte{}
	for _, name := range charm.DefinitionFiles() {
		// Every link has been followed once already.
		target, _ := contents.resolve(name)
		if found := contents[target]; found.file != nil && found.mode.IsRegular() {
			if files[name], err = readStart(found.file, charm.MaxFileSize+1); err != nil {
				return charm.Definition{}, err
			}
		}
	}
	definition, err := charm.Parse(files)
	if err != nil {
		return charm.Definition{}, err
	}
	for _, name := range contents.names() {
		if found := contents[name]; found.mode.IsRegular() {
			if err := extract(found.file, io.Discard); err != nil {
				return charm.Definition{}, damaged(found.file, err)
			}
		}
	}
	return definition, nil
}

// checkIsCharm tells a charm from the things that are mistaken for one.
func checkIsCharm(has func(name string) bool) error {
	runnable := has("dispatch") || has("hooks")
	isSource := has("charmcraft.yaml") || has("layer.yaml") || has("src/charm.py")
	switch {
	case has("bundle.yaml") && !has(charm.MetadataFile):
		return errors.New("this is a bundle, and a charm is needed here")
	case isSource && (!runnable || !has(charm.MetadataFile)):
		return errors.New(`this is a charm's source, which must be built first; run "charmcraft pack" in it, and deploy the .charm file`)
	case !has(charm.MetadataFile):
		return errors.Errorf("this is not a charm: it has no %s", charm.MetadataFile)
	}
	return nil
}

// explainNesting improves the error for an archive of a charm's folder.
func (t tree) explainNesting(err error) error {
	for _, name := range t.names() {
		if folder, file := path.Split(name); file == charm.MetadataFile && strings.Count(folder, "/") == 1 && !t.has(file) {
			return errors.Errorf("%s is in %q, and must be at the top of the archive; zip the folder's contents, or deploy the folder", file, folder)
		}
	}
	return err
}

// open lists an archive, and checks all that can be checked without unpacking it.
func open(archive io.ReaderAt, size int64) (tree, error) {
	if size > MaxSize {
		return nil, errTooLarge
	}
	metered := &meteredReader{archive: archive, left: maxDirectorySize}
	reader, err := zip.NewReader(metered, size)
	if errors.Is(err, errTooManyFiles) {
		return nil, errTooManyFiles
	} else if err != nil {
		return nil, errors.Errorf("this is not a charm's archive, or it is damaged or cut short (%v)", err)
	}
	metered.lifted = true
	if err := checkSizes(reader.File, uint64(size)); err != nil {
		return nil, err
	}
	contents := tree{}
	for _, file := range reader.File {
		found, err := entryOf(file)
		if err == nil {
			err = contents.add(file.Name, found)
		}
		if err != nil {
			return nil, err
		}
	}
	return contents, contents.checkLinks()
}

// checkSizes can trust the sizes that files declare, since package zip reads no more than those.
func checkSizes(files []*zip.File, size uint64) error {
	var packed, unpacked uint64
	for _, file := range files {
		packed += min(file.CompressedSize64, size+1)
		unpacked += min(file.UncompressedSize64, maxUnpackedSize+1)
	}
	switch {
	case unpacked > maxUnpackedSize:
		return errUnpacksTooLarge
	case packed > size:
		return errors.New("the archive is damaged, or a zip bomb: its files overlap")
	case unpacked > bombSize && unpacked > bombRatio*size:
		return errors.Errorf("the archive looks like a zip bomb: it unpacks to %d MiB, more than %d times its size", unpacked>>20, bombRatio)
	}
	return nil
}

func entryOf(file *zip.File) (entry, error) {
	found := entry{mode: file.Mode(), file: file}
	system := file.CreatorVersion >> 8
	switch {
	case file.Flags&1 != 0:
		return found, errors.Errorf("%.200q in the archive is encrypted", file.Name)
	case system != madeOnUnix && system != madeOnMacOS && strings.Contains(file.Name, `\`):
		return found, errors.Errorf("the path %.200q has backslashes in place of slashes; make the archive with another program", file.Name)
	case found.mode.Type() == fs.ModeSymlink:
		target, err := readStart(file, maxPathLength+1)
		found.target = string(target)
		return found, err
	}
	return found, nil
}

func readStart(file *zip.File, limit int64) ([]byte, error) {
	content, err := file.Open()
	if err != nil {
		return nil, damaged(file, err)
	}
	defer func() { _ = content.Close() }()
	data, err := io.ReadAll(io.LimitReader(content, limit))
	if err != nil {
		return nil, damaged(file, err)
	}
	return data, nil
}

// extract fails if the file does not match its size and checksum.
func extract(file *zip.File, to io.Writer) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(to, content)
	return err
}

func damaged(file *zip.File, err error) error {
	return errors.Errorf("the archive is damaged at %.200q (%v)", file.Name, err)
}

// meteredReader stops package zip from loading a list of millions of files.
type meteredReader struct {
	archive io.ReaderAt
	left    int
	lifted  bool
}

func (r *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if !r.lifted {
		if r.left -= len(p); r.left < 0 {
			return 0, errTooManyFiles
		}
	}
	return r.archive.ReadAt(p, offset)
}

package charmfile

import (
	"archive/zip"
	"io"
	"io/fs"
	"os"

	"github.com/juju/errors"
)

// Pack writes a charm's folder as an archive. The same files always give the same bytes.
func Pack(folder string, to io.Writer) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := checkIsCharm(func(name string) bool { _, err := root.Lstat(name); return err == nil }); err != nil {
		return err
	}
	contents, err := listFolder(root)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(&boundedWriter{to: to, left: MaxSize})
	for _, name := range contents.names() {
		if err := packEntry(archive, root, name, contents[name]); err != nil {
			return errors.Annotatef(err, "packing %q", name)
		}
	}
	return archive.Close()
}

func listFolder(root *os.Root) (tree, error) {
	ignored, err := readIgnoreRules(root)
	if err != nil {
		return nil, err
	}
	contents, size := tree{}, int64(0)
	err = fs.WalkDir(root.FS(), ".", func(name string, found fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case found.IsDir() && ignored.match(name, true):
			return fs.SkipDir
		case ignored.match(name, found.IsDir()):
			return nil
		}
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		if size += info.Size(); size > maxUnpackedSize {
			return errUnpacksTooLarge
		}
		added := entry{mode: info.Mode()}
		if added.mode.Type() == fs.ModeSymlink {
			if added.target, err = root.Readlink(name); err != nil {
				return err
			}
		}
		return contents.add(name, added)
	})
	if err != nil {
		return nil, err
	}
	return contents, contents.checkLinks()
}

// packEntry keeps no time, and of a mode only what git would, so that every checkout packs alike.
func packEntry(archive *zip.Writer, root *os.Root, name string, packed entry) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	switch {
	case packed.mode.IsDir():
		header.Name += "/"
		header.SetMode(fs.ModeDir | 0o755)
	case !packed.mode.IsRegular():
		header.SetMode(fs.ModeSymlink | 0o777)
	case packed.mode&0o100 != 0:
		header.SetMode(0o755)
	default:
		header.SetMode(0o644)
	}
	to, err := archive.CreateHeader(header)
	if err != nil || packed.mode.IsDir() {
		return err
	}
	if !packed.mode.IsRegular() {
		_, err = io.WriteString(to, packed.target)
		return err
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(to, file)
	return err
}

type boundedWriter struct {
	to   io.Writer
	left int
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		return 0, errTooLarge
	}
	return w.to.Write(p)
}

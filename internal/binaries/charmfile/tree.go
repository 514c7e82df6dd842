package charmfile

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"
)

const (
	// maxPaths counts files, links and folders.
	maxPaths                     = 200_000
	maxPathLength, maxNameLength = 1024, 255
	// maxLinks bounds a charm's symlinks, and maxLinkHops those that lead to one file.
	maxLinks, maxLinkHops = 5_000, 8
)

var (
	errTooManyFiles    = errors.Errorf("the charm has too many files; the limit is %d, with %d MiB for their names", maxPaths, maxDirectorySize>>20)
	errUnpacksTooLarge = errors.Errorf("the charm's files come to more than the %d GiB that a charm may unpack to", maxUnpackedSize>>30)
)

// entry is a file, a folder or a symlink.
type entry struct {
	mode fs.FileMode
	// target is a symlink's.
	target string
	// file is nil in a tree that is being packed, and for a folder that the archive only implies.
	file *zip.File
}

// tree holds a charm's entries by clean, relative path. Every entry's parent is a folder in it, or the top.
type tree map[string]entry

func (t tree) has(name string) bool {
	_, has := t[name]
	return has
}

// names puts each folder before what is in it.
func (t tree) names() []string { return slices.Sorted(maps.Keys(t)) }

func (t tree) add(written string, added entry) error {
	name, parts := path.Clean(written), strings.Split(written, "/")
	switch kind := added.mode.Type(); {
	case path.IsAbs(written) || slices.Contains(parts, ".."):
		return errors.Errorf("the path %.200q escapes the charm's folder", written)
	case len(written) > maxPathLength || slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxNameLength }):
		return errors.Errorf("the path that starts %.80q is too long", written)
	case name == "." && kind == fs.ModeDir:
		return nil
	case name == "." || strings.ContainsRune(written, 0):
		return errors.Errorf("%.200q is not a file's name", written)
	case kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink:
		return errors.Errorf("%.200q is a device, a pipe or a socket; a charm may hold only files, folders and symlinks", written)
	}
	if earlier, has := t[name]; has && (!earlier.mode.IsDir() || !added.mode.IsDir()) {
		return errors.Errorf("the archive has two entries for %.200q", name)
	}
	t[name] = added
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if earlier, has := t[parent]; has && earlier.mode.IsDir() {
			break
		} else if has {
			return errors.Errorf("the archive has %.200q inside %.200q, which is not a folder", name, parent)
		}
		t[parent] = entry{mode: fs.ModeDir | 0o755}
	}
	if len(t) > maxPaths {
		return errTooManyFiles
	}
	return nil
}

func (t tree) checkLinks() error {
	links := 0
	for _, name := range t.names() {
		link := t[name]
		if link.mode.Type() != fs.ModeSymlink {
			continue
		}
		if links++; links > maxLinks {
			return errors.Errorf("the charm has more than %d symlinks", maxLinks)
		}
		if link.target == "" || len(link.target) > maxPathLength || strings.ContainsRune(link.target, 0) {
			return errors.Errorf("the symlink %.200q has no usable target", name)
		}
		if _, err := t.resolve(name); err != nil {
			return errors.Errorf("the symlink %.200q, to %.200q, %v", name, link.target, err)
		}
	}
	return nil
}

// resolve follows symlinks as the kernel will. Cleaning a target is not enough:
// if "a" leads to ".", then "a/.." is outside. The result need not exist.
func (t tree) resolve(name string) (string, error) {
	errEscapes := errors.New("escapes the charm's folder")
	// at is empty at the top, and otherwise starts with a slash.
	at, hops := []byte{}, 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		switch {
		case part == "" || part == ".":
		case part == ".." && len(at) == 0:
			return "", errEscapes
		case part == "..":
			at = at[:bytes.LastIndexByte(at, '/')]
		default:
			next := append(append(at, '/'), part...)
			if len(next[1:]) > maxPathLength {
				return "", errors.New("leads to a path that is too long")
			}
			link := t[string(next[1:])]
			if link.mode.Type() != fs.ModeSymlink {
				at = next
				continue
			}
			if path.IsAbs(link.target) {
				return "", errEscapes
			}
			if hops++; hops > maxLinkHops {
				return "", errors.New("leads through too many other symlinks")
			}
			rest = append(strings.Split(link.target, "/"), rest...)
		}
	}
	return strings.TrimPrefix(string(at), "/"), nil
}

package charmfile

import (
	stderrors "errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/lists"
)

// filesAtOnce lets the disk make several files durable together.
const filesAtOnce = 16

// programPattern matches what the agent runs. Archives made on Windows mark nothing executable.
var programPattern = regexp.MustCompile(`^(dispatch|hooks/(install|start|stop|remove|config-changed|upgrade-charm|update-status|` +
	`leader-(elected|deposed|settings-changed)|(pre|post)-series-upgrade|secret-(changed|expired|remove|rotate)|` +
	`[^/]+-relation-(created|joined|changed|departed|broken)|[^/]+-storage-(attached|detaching)))$`)

// Unpack makes a folder hold an archive's files, durably. Of what is there already it deletes only
// what an earlier Unpack put there, which the file at manifestPath lists. It is safe to repeat after a crash.
func Unpack(archivePath, folder, manifestPath string) error {
	archive, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	contents, err := open(archive, info.Size())
	if err != nil {
		return err
	}
	contents.markPrograms()
	if err := stderrors.Join(os.MkdirAll(folder, 0o755), os.MkdirAll(filepath.Dir(manifestPath), 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	earlier, err := readManifest(manifestPath)
	if err != nil {
		return err
	}
	// After a crash the folder may hold files of both archives, and the next archive may be a third.
	wanted := contents.manifest()
	if err := writeManifest(manifestPath, slices.Concat(earlier, wanted)); err != nil {
		return err
	}
	if err := removeStale(root, earlier, contents); err != nil {
		return errors.Annotate(err, "removing the last charm's files")
	}
	if err := contents.writeTo(root); err != nil {
		return errors.Annotate(err, "unpacking the charm")
	}
	if err := atomicfile.SyncDir(filepath.Dir(folder)); err != nil {
		return err
	}
	return writeManifest(manifestPath, wanted)
}

func (t tree) markPrograms() {
	for _, name := range lists.Filter(t.names(), programPattern.MatchString) {
		target, _ := t.resolve(name)
		if program, has := t[target]; has && program.mode.IsRegular() && program.mode&0o100 == 0 {
			program.mode |= 0o111
			t[target] = program
		}
	}
}

// manifest lists the tree's paths, with a slash after each folder's.
func (t tree) manifest() []string {
	return lists.Map(t.names(), func(name string) string {
		if t[name].mode.IsDir() {
			return name + "/"
		}
		return name
	})
}

// A manifest's paths are in order, with a NUL between them, which is the one byte that no path has.
func readManifest(manifestPath string) ([]string, error) {
	data, err := os.ReadFile(manifestPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 }), err
}

func writeManifest(manifestPath string, paths []string) error {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	return atomicfile.Write(manifestPath, []byte(strings.Join(paths, "\x00")), 0o600)
}

// removeStale deletes the listed paths that the new tree lacks. It leaves what the charm has put in their
// place: a folder for a file, files in a folder, or whatever a symlink that replaced a folder leads to.
func removeStale(root *os.Root, listed []string, wanted tree) error {
	folders := map[string]bool{".": true}
	var stale []string
	for _, line := range listed {
		name, wasFolder := strings.CutSuffix(line, "/")
		if !folders[path.Dir(name)] {
			continue
		}
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() != wasFolder {
			continue
		}
		if err == nil && wasFolder {
			folders[name], err = true, root.Chmod(name, info.Mode().Perm()|0o700)
		}
		if err != nil {
			return err
		}
		if !wanted.has(name) || wanted[name].mode.IsDir() != wasFolder {
			stale = append(stale, name)
		}
	}
	for _, name := range slices.Backward(stale) {
		switch err := root.Remove(name); {
		case errors.Is(err, syscall.ENOTEMPTY):
			// It stays, and nothing else makes what was deleted from it durable.
			if err := syncFolder(root, name); err != nil {
				return err
			}
		case err != nil:
			return err
		}
	}
	return nil
}

func (t tree) writeTo(root *os.Root) error {
	names := t.names()
	folders := lists.Filter(names, func(name string) bool { return t[name].mode.IsDir() })
	for _, name := range folders {
		if err := makeFolder(root, name, t[name].permissions()); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i, name := range names {
		if !t[name].mode.IsDir() {
			group.Go(func() error { return replace(root, name, fmt.Sprintf("%s/.unpacking-%d", path.Dir(name), i), t[name]) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, name := range append(folders, ".") {
		group.Go(func() error { return syncFolder(root, name) })
	}
	return group.Wait()
}

// permissions lets only the owner write, since hooks run as root, and always lets the owner in.
func (e entry) permissions() fs.FileMode {
	if e.mode.IsDir() {
		return e.mode&0o755 | 0o700 | e.mode&0o044>>2
	}
	return e.mode&0o755 | 0o400
}

func makeFolder(root *os.Root, name string, permissions fs.FileMode) error {
	if info, err := root.Lstat(name); err == nil && !info.IsDir() {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	if err := root.Mkdir(name, permissions); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return root.Chmod(name, permissions)
}

// replace writes a file or a symlink under a temporary name first, so that a
// workload which is running from the charm's folder never sees half of one.
func replace(root *os.Root, name, temporary string, written entry) error {
	err := root.RemoveAll(temporary)
	if err == nil {
		err = create(root, temporary, written)
	}
	if err == nil {
		err = setFolderAside(root, name)
	}
	if err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return errors.Annotatef(err, "writing %q", name)
}

func create(root *os.Root, name string, written entry) error {
	if !written.mode.IsRegular() {
		return root.Symlink(written.target, name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return stderrors.Join(extract(written.file, file), file.Chmod(written.permissions()), file.Sync(), file.Close())
}

// setFolderAside keeps a folder that is in a file's way. By now it holds only what the charm made.
func setFolderAside(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	for number := 1; ; number++ {
		aside := fmt.Sprintf("%s/%.50s.replaced-%d", path.Dir(name), path.Base(name), number)
		if _, err := root.Lstat(aside); err != nil {
			return root.Rename(name, aside)
		}
	}
}

func syncFolder(root *os.Root, name string) error {
	folder, err := root.Open(name)
	if err != nil {
		return err
	}
	return stderrors.Join(folder.Sync(), folder.Close())
}

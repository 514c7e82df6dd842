package login

import (
	stderrors "errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/internal/core/sshkeys"
)

const (
	sshDirName  = ".ssh"
	keysName    = "authorized_keys"
	draftName   = ".authorized_keys.muster"
	maxKeysSize = 4 << 20
)

// keysFile is an authorized_keys file, as it is or is to be.
type keysFile struct {
	content  string
	uid, gid int
	mode     fs.FileMode
}

// authorize makes muster's lines in the account's authorized_keys those wanted.
//
// The agent is root and the home is the user's, who may change it at any
// moment. So each step goes from an open folder, and none follows a link.
func (a account) authorize(wanted []string) (changed bool, err error) {
	dir, err := a.openSSHDir(len(wanted) > 0)
	if errors.Is(err, fs.ErrNotExist) && len(wanted) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = dir.Close() }()
	file, err := readKeys(dir)
	if errors.Is(err, fs.ErrNotExist) {
		file = keysFile{uid: a.uid, gid: a.gid, mode: 0o600}
	} else if err != nil {
		return false, err
	}
	merged := sshkeys.Merge(file.content, wanted)
	if merged == file.content {
		return false, nil
	}
	file.content = merged
	err = writeKeys(dir, file)
	return err == nil, err
}

func (a account) openSSHDir(create bool) (*os.File, error) {
	home, err := os.OpenFile(a.home, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = home.Close() }()
	dir, err := openIn(home, sshDirName, os.O_RDONLY|unix.O_DIRECTORY)
	if !create || !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	if err := unix.Mkdirat(descriptor(home), sshDirName, 0o700); err != nil {
		return nil, errors.Annotatef(err, "making %s", filepath.Join(a.home, sshDirName))
	}
	if dir, err = openIn(home, sshDirName, os.O_RDONLY|unix.O_DIRECTORY); err != nil {
		return nil, err
	}
	// Only an empty folder is given away, in case another has been put in its place.
	if _, err = dir.Readdirnames(1); errors.Is(err, io.EOF) {
		err = dir.Chown(a.uid, a.gid)
	}
	if err != nil {
		return nil, stderrors.Join(err, dir.Close())
	}
	return dir, nil
}

// readKeys keeps the file's owner, and lets nobody more read it: the new file
// must not show the user what the old one hid.
func readKeys(dir *os.File) (keysFile, error) {
	// Opening a named pipe would otherwise wait for ever.
	file, err := openIn(dir, keysName, os.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return keysFile{}, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return keysFile{}, err
	}
	if !info.Mode().IsRegular() {
		return keysFile{}, errors.Errorf("%s is not a regular file", file.Name())
	}
	content, err := io.ReadAll(io.LimitReader(file, maxKeysSize+1))
	if len(content) > maxKeysSize {
		return keysFile{}, errors.Errorf("%s is larger than %d MiB", file.Name(), maxKeysSize>>20)
	}
	owner := info.Sys().(*syscall.Stat_t)
	// sshd ignores a file that others may write.
	return keysFile{content: string(content), uid: int(owner.Uid), gid: int(owner.Gid), mode: info.Mode().Perm() & 0o644}, err
}

func writeKeys(dir *os.File, keys keysFile) error {
	removeDraft := func() { _ = unix.Unlinkat(descriptor(dir), draftName, 0) }
	removeDraft()
	draft, err := openIn(dir, draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(keys.content)
	if err = stderrors.Join(err, draft.Chown(keys.uid, keys.gid), draft.Chmod(keys.mode), draft.Sync(), draft.Close()); err == nil {
		err = unix.Renameat(descriptor(dir), draftName, descriptor(dir), keysName)
	}
	if err != nil {
		removeDraft()
		return errors.Annotatef(err, "replacing %s", filepath.Join(dir.Name(), keysName))
	}
	return dir.Sync()
}

// openIn opens an entry of a folder, unless it is a symbolic link.
func openIn(dir *os.File, name string, flags int) (*os.File, error) {
	path := filepath.Join(dir.Name(), name)
	opened, err := unix.Openat(descriptor(dir), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err == nil {
		return os.NewFile(uintptr(opened), path), nil //nolint:gosec // It is not negative.
	}
	if info, statErr := os.Lstat(path); statErr == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, errors.Errorf("%s is a symbolic link, which the agent does not follow", path)
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: err}
}

func descriptor(file *os.File) int { return int(file.Fd()) } //nolint:gosec // It came from an int.

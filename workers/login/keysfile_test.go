package login

import (
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const key, marked = "ssh-ed25519 AAAA new", "ssh-ed25519 AAAA new muster:managed\n"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := stderrors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newAccount is another user's if the test may give files away.
func newAccount(t *testing.T) (user account, keysPath string) {
	t.Helper()
	etc, home, uid, gid := t.TempDir(), t.TempDir(), os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	must(t, os.WriteFile(filepath.Join(etc, "passwd"), fmt.Appendf(nil, "ubuntu2:x:1:1::/none:/bin/sh\nubuntu:x:%d:%d:U,,,:%s:/bin/sh\n", uid, gid, home), 0o600))
	user, err := findAccount(etc, "ubuntu")
	must(t, err)
	return user, filepath.Join(home, sshDirName, keysName)
}

func describe(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	content, _ := os.ReadFile(path)
	return fmt.Sprintf("%d:%d %o %s", info.Sys().(*syscall.Stat_t).Uid, info.Sys().(*syscall.Stat_t).Gid, info.Mode().Perm(), content)
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got := describe(t, path); got != want {
		t.Errorf("%s is %q; want %q", path, got, want)
	}
}

func wantChange(t *testing.T, user account, want bool, keys ...string) {
	t.Helper()
	if changed, err := user.authorize(keys); err != nil || changed != want {
		t.Fatalf("got %t, %v; want %t", changed, err, want)
	}
}

func TestWhatIsMadeIsTheUsers(t *testing.T) {
	user, path := newAccount(t)
	wantChange(t, user, false)
	if _, err := os.Stat(filepath.Dir(path)); err == nil {
		t.Error("a folder was made for no keys")
	}
	wantChange(t, user, true, key)
	wantChange(t, user, false, key)
	wantFile(t, filepath.Dir(path), fmt.Sprintf("%d:%d 700 ", user.uid, user.gid))
	wantFile(t, path, fmt.Sprintf("%d:%d 600 %s", user.uid, user.gid, marked))
}

func TestAFileKeepsItsOwnerAndBecomesOneThatSSHDTrusts(t *testing.T) {
	user, path := newAccount(t)
	must(t, os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("theirs"), 0o600), os.Chmod(path, 0o666))
	wantChange(t, user, true, key)
	wantFile(t, path, fmt.Sprintf("%d:%d 644 theirs\n%s", os.Getuid(), os.Getgid(), marked))
}

func TestNoLinkIsFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		plant   func(path, target string) error
		refusal string
	}{
		"the folder": {func(path, target string) error {
			return stderrors.Join(os.Remove(filepath.Dir(path)), os.Symlink(filepath.Dir(target), filepath.Dir(path)))
		}, "symbolic link"},
		"the file": {func(path, target string) error { return os.Symlink(target, path) }, "symbolic link"},
		"a pipe":   {func(path, _ string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		"the draft": {func(path, target string) error {
			return os.Symlink(target, filepath.Join(filepath.Dir(path), draftName))
		}, ""},
		"a hard link": {func(path, target string) error { return os.Link(target, path) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			user, path := newAccount(t)
			target := filepath.Join(t.TempDir(), keysName)
			must(t, os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(target, []byte("precious\n"), 0o600), c.plant(path, target))
			before := describe(t, target)
			if changed, err := user.authorize([]string{key}); changed != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Errorf("got %t, %v; want %q", changed, err, c.refusal)
			}
			wantFile(t, target, before)
		})
	}
}

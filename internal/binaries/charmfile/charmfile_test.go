package charmfile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// item is one entry of a test's archive. A symlink's content is its target.
type item struct {
	name, content string
	mode          fs.FileMode
}

var metadata = file("metadata.yaml", "name: web\n")

func file(name, content string) item { return item{name, content, 0o644} }
func link(name, target string) item  { return item{name, target, fs.ModeSymlink | 0o777} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zipOf(t testing.TB, items ...item) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, i := range items {
		header := &zip.FileHeader{Name: i.name}
		if i.mode != 0 {
			header.SetMode(i.mode)
		}
		content, err := writer.CreateHeader(header)
		must(t, err)
		_, err = content.Write([]byte(i.content))
		must(t, err)
	}
	must(t, writer.Close())
	return archive.Bytes()
}

// zipClaiming has one small file that claims to unpack to a size.
func zipClaiming(t testing.TB, size uint64) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	content, err := writer.CreateRaw(&zip.FileHeader{Name: "metadata.yaml", CompressedSize64: 10, UncompressedSize64: size})
	must(t, err)
	_, err = content.Write([]byte("name: web\n"))
	must(t, err)
	must(t, writer.Close())
	return archive.Bytes()
}

func TestReadRefuses(t *testing.T) {
	good := zipOf(t, metadata, file("data", "some content"))
	deep := []item{metadata}
	for i := range 500 {
		deep = append(deep, file(fmt.Sprint(i, strings.Repeat("/d", 450)), ""))
	}
	for i, c := range []struct {
		archive []byte
		want    string
	}{
		{nil, "not a charm's archive"},
		{good[:len(good)-30], "cut short"},
		{bytes.Replace(good, []byte("some content"), []byte("more content"), 1), `damaged at "data"`},
		{zipOf(t, file("README", "")), "no metadata.yaml"},
		{zipOf(t, file("web/metadata.yaml", "name: web")), "at the top of the archive"},
		{zipOf(t, file("bundle.yaml", "")), "a bundle"},
		{zipOf(t, metadata, file("charmcraft.yaml", "")), "charmcraft pack"},
		{zipOf(t, metadata, file("../x", "")), `"../x" escapes`},
		{zipOf(t, metadata, file("/x", "")), `"/x" escapes`},
		{zipOf(t, metadata, item{name: `hooks\install`}), "backslashes"},
		{zipOf(t, metadata, link("a", "/x")), "escapes"},
		{zipOf(t, metadata, link("d/a", "../../x")), "escapes"},
		{zipOf(t, metadata, link("a", "."), link("b", "a/..")), `"b", to "a/..", escapes`},
		{zipOf(t, metadata, link("a", "a")), "too many other symlinks"},
		{zipOf(t, metadata, link("a", "d"), file("a/x", "")), "not a folder"},
		{zipOf(t, metadata, file("a/x", ""), link("a", "d")), "two entries"},
		{zipOf(t, metadata, file("./metadata.yaml", "name: other")), "two entries"},
		{zipOf(t, metadata, item{"pipe", "", fs.ModeNamedPipe}), "a pipe"},
		{zipOf(t, metadata, file(strings.Repeat("n", 256), "")), "too long"},
		{zipOf(t, deep...), "too many files"},
		{zipOf(t, metadata, file("config.yaml", strings.Repeat("#", 2<<20))), "config.yaml is larger"},
		{zipClaiming(t, 1<<30), "zip bomb"},
		{zipClaiming(t, 1<<63), "more than the 4 GiB"},
		{zipClaiming(t, 3), "damaged"},
	} {
		if _, err := Read(bytes.NewReader(c.archive), int64(len(c.archive))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
	if _, err := Read(bytes.NewReader(good), MaxSize+1); err != errTooLarge {
		t.Errorf("an oversized archive: got %v", err)
	}
}

// unit is a place to unpack charms.
type unit struct {
	testing.TB
	dir string
}

func (u unit) path(name string) string { return filepath.Join(u.dir, "charm", name) }

func (u unit) unpack(archive []byte) error {
	must(u, os.WriteFile(filepath.Join(u.dir, "archive"), archive, 0o600))
	return Unpack(filepath.Join(u.dir, "archive"), u.path(""), filepath.Join(u.dir, "manifest"))
}

func (u unit) write(name, content string) {
	must(u, os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	must(u, os.WriteFile(u.path(name), []byte(content), 0o600))
}

// expect compares the folder's files and symlinks with lines of "name mode content" and "name -> target".
func (u unit) expect(want ...string) {
	u.Helper()
	var got []string
	must(u, fs.WalkDir(os.DirFS(u.path("")), ".", func(name string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		if target, err := os.Readlink(u.path(name)); err == nil {
			got = append(got, name+" -> "+target)
			return nil
		}
		info, err := found.Info()
		must(u, err)
		content, err := os.ReadFile(u.path(name))
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %o %s", name, info.Mode(), content)))
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		u.Fatal(diff)
	}
}

func TestUnpackKeepsModesAndLinks(t *testing.T) {
	u := unit{t, t.TempDir()}
	must(t, u.unpack(zipOf(t, item{name: "dispatch"}, link("hooks/db-relation-joined", "all.py"), file("hooks/all.py", ""),
		file("hooks/notes", ""), item{"key", "", 0o600}, item{"tool", "", fs.ModeSetuid | 0o777})))
	u.expect("dispatch 755", "hooks/all.py 755", "hooks/db-relation-joined -> all.py", "hooks/notes 644", "key 600", "tool 755")
}

func TestRefreshDeletesOnlyWhatWasUnpacked(t *testing.T) {
	u := unit{t, t.TempDir()}
	must(t, u.unpack(zipOf(t, file("kept", "1"), file("gone/a", ""), file("shared/a", ""), file("to-folder", ""), file("to-file/a", ""), file("busy/a", ""))))
	u.write(".unit-state.db", "state")
	u.write("shared/own", "own")
	u.write("busy/own", "own")
	for range 2 {
		must(t, u.unpack(zipOf(t, file("kept", "2"), file("to-folder/a", ""), file("to-file", ""), file("busy", ""))))
		u.expect(".unit-state.db 600 state", "busy 644", "busy.replaced-1/own 600 own", "kept 644 2", "shared/own 600 own", "to-file 644", "to-folder/a 644")
	}
	if _, err := os.Lstat(u.path("gone")); err == nil {
		t.Error("an emptied folder was left")
	}
}

func TestRefreshFollowsNoLinkThatTheCharmMade(t *testing.T) {
	u, outside := unit{t, t.TempDir()}, unit{t, t.TempDir()}
	outside.write("a", "outside")
	must(t, u.unpack(zipOf(t, file("old/a", ""), file("inner/a", ""), file("both/a", ""), file("f", ""))))
	u.write("data/a", "own")
	for name, target := range map[string]string{"old": outside.path(""), "inner": "data", "both": outside.path(""), "f": outside.path("a")} {
		must(t, os.RemoveAll(u.path(name)))
		must(t, os.Symlink(target, u.path(name)))
	}
	must(t, u.unpack(zipOf(t, file("both/a", "new"), file("f", "new"))))
	outside.expect("a 600 outside")
	u.expect("both/a 644 new", "data/a 600 own", "f 644 new", "inner -> data", "old -> "+outside.path(""))
}

func TestUnpackCleansUpAfterOneThatFailed(t *testing.T) {
	u := unit{t, t.TempDir()}
	broken := bytes.Replace(zipOf(t, file("a", ""), file("b", "some content")), []byte("some"), []byte("more"), 1)
	if u.unpack(broken) == nil {
		t.Fatal("a damaged archive was unpacked")
	}
	must(t, u.unpack(zipOf(t, file("c", ""))))
	u.expect("c 644")
}

func TestPack(t *testing.T) {
	pack := func(mode fs.FileMode) []byte {
		source := unit{t, t.TempDir()}
		for _, name := range strings.Fields("run .git/HEAD build/x lib/build/x a.pyc lib/b.pyc keep.pyc docs/a/b.md tmp/x lib/tmp") {
			source.write(name, "")
		}
		source.write("metadata.yaml", "name: web")
		source.write(".jujuignore", "\ufeff*.pyc\r\n# A comment\r\n!keep.pyc\r\n/docs/**\r\ntmp/\r\n")
		must(t, os.Chmod(source.path("run"), mode))
		must(t, os.Symlink("run", source.path("dispatch")))
		var archive bytes.Buffer
		must(t, Pack(source.path(""), &archive))
		return archive.Bytes()
	}
	archive := pack(0o700)
	if !bytes.Equal(archive, pack(0o775)) {
		t.Error("the same files gave different bytes")
	}
	if definition, err := Read(bytes.NewReader(archive), int64(len(archive))); err != nil || definition.Name != "web" {
		t.Fatalf("got %v, %v", definition, err)
	}
	u := unit{t, t.TempDir()}
	must(t, u.unpack(archive))
	u.expect("dispatch -> run", "keep.pyc 644", "lib/build/x 644", "lib/tmp 644", "metadata.yaml 644 name: web", "run 755")
}

func TestPackRefuses(t *testing.T) {
	source := unit{t, t.TempDir()}
	refused := func(want string) {
		t.Helper()
		if err := Pack(source.path(""), &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	source.write("README", "")
	refused("no metadata.yaml")
	source.write("charmcraft.yaml", "")
	refused("charmcraft pack")
	source.write("metadata.yaml", "name: web")
	refused("charmcraft pack")
	must(t, os.Symlink("../elsewhere", source.path("dispatch")))
	refused("escapes")
}

// FuzzRead checks that whatever Read accepts also unpacks, with no link that leads outside.
func FuzzRead(f *testing.F) {
	f.Add(zipOf(f, metadata, file("config.yaml", "options: {a: {default: b}}"), file("hooks/all", "x"), link("hooks/install", "../hooks/all")))
	f.Add(zipOf(f, metadata, link("a", "."), link("b", "a/c/..")))
	f.Add(zipClaiming(f, 10))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if _, err := Read(bytes.NewReader(archive), int64(len(archive))); err != nil {
			return
		}
		u := unit{t, t.TempDir()}
		must(t, u.unpack(archive))
		top, err := filepath.EvalSymlinks(u.path(""))
		must(t, err)
		must(t, filepath.WalkDir(top, func(name string, _ fs.DirEntry, err error) error {
			if target, err := filepath.EvalSymlinks(name); err == nil && !strings.HasPrefix(target+"/", top+"/") {
				t.Errorf("%q leads to %q", name, target)
			}
			return err
		}))
	})
}

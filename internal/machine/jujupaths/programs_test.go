package jujupaths

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJujuExecIsLinkedOnlyWhereNothingElseHasItsName(t *testing.T) {
	_, files := machineWith(t, "web/0")
	root := t.TempDir()
	d, link, other := Dir(root)+Standard, filepath.Join(root, "usr/bin/juju-exec"), filepath.Join(root, "usr/bin/juju-run")
	check(t, os.MkdirAll(filepath.Dir(other), 0o755))
	check(t, os.Symlink("another", other))
	want := func(when, target string) {
		t.Helper()
		check(t, d.Update(files))
		ours, _ := os.Readlink(link)
		if theirs, _ := os.Readlink(other); ours != target || theirs != "another" {
			t.Errorf("%s, the links lead to %q and %q", when, ours, theirs)
		}
	}
	program := filepath.Join(files.Runner(), "muster-hook-tool")
	want("with a unit", program)
	check(t, os.Mkdir(d.path("tools/machine-3"), 0o755))
	want("beside a Juju agent", "")
	check(t, os.Remove(d.path("tools/machine-3")))
	want("once that has gone", program)
	check(t, files.Erase())
	want("with no unit", "")
}

package jujupaths

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func machineWith(t *testing.T, units ...domain.UnitName) (Dir, unitfiles.Root) {
	files := unitfiles.Root(t.TempDir())
	for _, name := range units {
		check(t, os.MkdirAll(files.Unit(name).Charm(), 0o755))
	}
	return Dir(filepath.Join(t.TempDir(), "juju")), files
}

// updatesTo checks every path that an update leaves.
func updatesTo(t *testing.T, d Dir, files unitfiles.Root, want string) {
	t.Helper()
	check(t, d.Update(files))
	var paths []string
	check(t, fs.WalkDir(os.DirFS(d.path("..")), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, strings.TrimPrefix(path, "juju/"))
		return err
	}))
	if got := strings.Join(paths[1:], " "); got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestThePathsComeAndGoWithTheUnits(t *testing.T) {
	d, files := machineWith(t, "web/0", "db/1")
	updatesTo(t, d, files, "juju agents agents/unit-db-1 agents/unit-web-0 tools tools/machine-muster")
	_, err := os.Stat(d.path("agents/unit-web-0/charm"))
	check(t, err)
	printed, err := exec.Command(d.path("tools/machine-muster/jujud"), "version").Output()
	if want := charm.JujuVersion + "-ubuntu-" + runtime.GOARCH + "\n"; err != nil || string(printed) != want {
		t.Errorf("jujud printed %q, %v; want %q", printed, err, want)
	}
	check(t, files.Unit("db/1").Delete())
	updatesTo(t, d, files, "juju agents agents/unit-web-0 tools tools/machine-muster")
	check(t, files.Erase())
	updatesTo(t, d, files, "")
}

func TestAJujuAgentHasItsPathsToItself(t *testing.T) {
	d, files := machineWith(t, "web/0")
	check(t, d.Update(files))
	check(t, os.Symlink("2.9.45-ubuntu-amd64", d.path("tools/machine-3")))
	for range 2 {
		updatesTo(t, d, files, "juju agents tools tools/machine-3")
	}
}

func TestWhatMusterDidNotMakeStays(t *testing.T) {
	d, files := machineWith(t)
	check(t, os.MkdirAll(d.path("tools"), 0o755))
	updatesTo(t, d, files, "juju tools")
	check(t, os.MkdirAll(d.path("agents/unit-web-0"), 0o755))
	check(t, os.MkdirAll(files.Unit("web/0").Charm(), 0o755))
	updatesTo(t, d, files, "juju agents agents/unit-web-0 tools tools/machine-muster")
	check(t, files.Erase())
	updatesTo(t, d, files, "juju agents agents/unit-web-0")
}

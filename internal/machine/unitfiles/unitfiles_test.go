package unitfiles

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// attach makes a unit with one instance of storage, on a host that muster owns.
func attach(t *testing.T, unit Unit, location string) (unitstate.Record, string) {
	folder := unit.PlanStorage("data/0", charm.StorageSpec{Location: location, Max: 1}, true)
	record := unitstate.New("uuid", "incarnation").WithStorage("data/0", folder)
	check(t, unit.Save(record))
	check(t, MakeOpenDir(folder.Path))
	return record, folder.Path
}

func TestWhereStorageIs(t *testing.T) {
	unit := Root("/data").Unit("web/0")
	for _, c := range []struct {
		spec     charm.StorageSpec
		ownsHost bool
		want     string
	}{
		{charm.StorageSpec{Location: "/srv/web/", Max: 1}, true, "/srv/web"},
		{charm.StorageSpec{Location: "/srv/web", Max: -1}, true, "/srv/web/data/3"},
		{charm.StorageSpec{Location: "/srv/web", Max: 1}, false, "/data/storage/unit-web-0/data-3"},
		{charm.StorageSpec{Location: "relative", Max: 1}, true, "/data/storage/unit-web-0/data-3"},
	} {
		if got := unit.PlanStorage("data/3", c.spec, c.ownsHost).Path; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOnlyAUnitsOwnStorageIsDestroyed(t *testing.T) {
	root, host := Root(t.TempDir()), t.TempDir()
	attach(t, root.Unit("other/0"), filepath.Join(t.TempDir(), "elsewhere"))
	for name, c := range map[domain.UnitName]struct {
		location, sharedAt string
		kept               bool
	}{
		"anywhere/0": {},
		"made/0":     {location: host + "/made"},
		"found/0":    {location: t.TempDir(), kept: true},
		"shared/0":   {location: host + "/shared", sharedAt: host + "/shared", kept: true},
		"nested/0":   {location: host + "/nested", sharedAt: host + "/nested/inner", kept: true},
	} {
		record, path := attach(t, root.Unit(name), c.location)
		if c.sharedAt != "" {
			attach(t, root.Unit(name.Application().Unit(1)), c.sharedAt)
		}
		left, err := root.Unit(name).DestroyStorage(record)
		if err != nil || exists(path) != c.kept || slices.Contains(left, path) != c.kept {
			t.Errorf("%s: the folder exists: %t; left %q, %v", name, exists(path), left, err)
		}
	}
}

func TestOtherUsersReachStorageButNotTheRecord(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	root := Root(t.TempDir())
	attach(t, root.Unit("web/0"), "")
	for name, want := range map[string]os.FileMode{
		"storage": 0o755, "storage/unit-web-0/data-0": 0o755, "units": 0o755, "units/unit-web-0": 0o755, "units/unit-web-0/state.json": 0o600,
	} {
		info, err := os.Stat(root.path(name))
		if check(t, err); info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestSettingAsideReplacesNothingAndErasingSparesStorage(t *testing.T) {
	root := Root(t.TempDir())
	unit := root.Unit("web/0")
	for _, want := range []string{"unit-web-0", "unit-web-0.2"} {
		attach(t, unit, "")
		if kept, err := unit.SetAside(); err != nil || filepath.Base(kept) != want || !exists(kept+"/state.json") {
			t.Errorf("got %q, %v; want %s", kept, err, want)
		}
	}
	_, storage := attach(t, unit, "")
	check(t, root.Erase())
	if left, _ := os.ReadDir(string(root)); len(left) != 1 || !exists(storage) {
		t.Errorf("left %v", left)
	}
}

func TestARecordOfAnotherFormatIsRefused(t *testing.T) {
	unit := Root(t.TempDir()).Unit("web/0")
	check(t, unit.Save(unitstate.Record{Format: unitstate.Format + 1, Incarnation: "later"}))
	if _, err := unit.Load(); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

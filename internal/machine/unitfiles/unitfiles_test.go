package unitfiles

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/juju/errors"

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
		var log strings.Builder
		err := root.Unit(name).DestroyStorage(t.Context(), record, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil || exists(path) != c.kept || strings.Contains(log.String(), path) != c.kept {
			t.Errorf("%s: the folder exists: %t; logged %q, %v", name, exists(path), &log, err)
		}
	}
}

// The test runs itself again in namespaces of its own, where it may mount.
func TestNoMountedFilesystemIsEmptied(t *testing.T) {
	if os.Getenv("IN_NAMESPACE") == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "IN_NAMESPACE=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	root, theirs := Root(t.TempDir()), t.TempDir()
	unit := root.Unit("web/0")
	check(t, os.WriteFile(theirs+"/table", nil, 0o600))
	record, storage := attach(t, unit, "")
	for _, point := range []string{storage + "/shared files", unit.Charm() + "/data"} {
		check(t, os.MkdirAll(point, 0o700))
		check(t, syscall.Mount(theirs, point, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { check(t, syscall.Unmount(point, 0)) })
	}
	check(t, unit.DestroyStorage(t.Context(), record, slog.New(slog.DiscardHandler)))
	if err := unit.Delete(); !errors.Is(err, ErrMounted) {
		t.Errorf("deleting the unit's folder gave %v", err)
	}
	check(t, root.Erase())
	if !exists(theirs + "/table") {
		t.Error("the mounted filesystem was emptied")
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

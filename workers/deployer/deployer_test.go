package deployer

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/orphan"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

type fakeUniter struct {
	loop.Worker
	name      domain.UnitName
	standIn   *orphan.Unit
	abandoned atomic.Bool
	fail      chan error
}

func (u *fakeUniter) Report() map[string]any { return nil }

func (u *fakeUniter) Abandon() {
	u.abandoned.Store(true)
	u.Kill()
}

type fixture struct {
	*Worker
	roster  notify.Value[*unitfeed.Roster]
	started chan *fakeUniter
}

func start(t *testing.T, root unitfiles.Root) *fixture {
	f := &fixture{started: make(chan *fakeUniter, 10)}
	var err error
	f.Worker, err = New(Config{
		Commands: &unitexec.Router{}, Roster: f.roster.Get, Host: unithost.New(unithost.Config{Files: root, Clock: clock.WallClock}),
		Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
		StartUniter: func(name domain.UnitName, _ domain.ApplicationUUID, standIn *orphan.Unit) (Uniter, error) {
			u := &fakeUniter{name: name, standIn: standIn, fail: make(chan error)}
			defer func() { f.started <- u }()
			return u, u.Start("fake", func(ctx context.Context) (err error) {
				select {
				case err = <-u.fail:
				case <-ctx.Done():
				}
				return err
			})
		},
	})
	check(t, err)
	t.Cleanup(func() { _ = worker.Stop(f) })
	return f
}

func (f *fixture) set(listed units) {
	f.roster.Set(&unitfeed.Roster{Units: listed, Stream: 1, Generation: 1})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

func TestOnlyAUnitThatHasGoneIsAbandoned(t *testing.T) {
	f := start(t, unitfiles.Root(t.TempDir()))
	f.set(units{"web/0": {Application: "first"}})
	replaced := <-f.started
	f.set(units{"web/0": {Application: "second"}})
	kept := <-f.started
	f.roster.Set(nil)
	f.set(units{"web/0": {Application: "second"}, "web/1": {Application: "second"}})
	<-f.started
	check(t, worker.Stop(f))
	check(t, kept.Wait())
	if !replaced.abandoned.Load() || kept.abandoned.Load() || len(f.started) > 0 {
		t.Errorf("abandoned: %t and %t; %d more were started", replaced.abandoned.Load(), kept.abandoned.Load(), len(f.started))
	}
}

func TestFilesThatNoUnitUsesArePutAway(t *testing.T) {
	root := unitfiles.Root(t.TempDir())
	check(t, os.Mkdir(string(root.Archives()), 0o700))
	for _, name := range []domain.UnitName{"web/0", "my-db/12"} {
		check(t, root.Unit(name).Save(unitstate.New("uuid", "incarnation")))
		check(t, os.WriteFile(root.Archives().Path(domain.Digest(name.Application())), nil, 0o600))
	}
	start(t, root).set(units{"web/0": {Application: "uuid", Charm: "web"}})
	eventually(t, "the unused archive to go", func() bool { return !root.Archives().Has("my-db") })
	left, err := root.Units()
	if err != nil || len(left) != 1 || !root.Archives().Has("web") || !exists(filepath.Join(string(root), "units-set-aside/unit-my-db-12/state.json")) {
		t.Errorf("the units are %v, %v; the wrong files were kept", left, err)
	}
}

func TestStorageIsDestroyedAsOrderedWithoutATeardown(t *testing.T) {
	root := unitfiles.Root(t.TempDir())
	const gone, replaced, restored, unordered = "web/0", "web/1", "web/2", "web/3"
	roster, folders := units{}, map[domain.UnitName]string{}
	for _, name := range []domain.UnitName{gone, replaced, restored, unordered} {
		folder := root.Unit(name).PlanStorage("data/0", charm.StorageSpec{}, false)
		check(t, root.Unit(name).Save(unitstate.New("uuid", "incarnation").WithStorage("data/0", folder)))
		check(t, os.MkdirAll(folder.Path, 0o700))
		roster[name], folders[name] = unitfeed.Entry{Application: "uuid", DestroyStorage: name != unordered}, folder.Path
	}
	// Each roster is given to a new agent, which knows only what is on the disk.
	for _, step := range []struct {
		roster units
		orders int
	}{{roster, 3}, {units{replaced: {Application: "another"}, restored: {Application: "uuid"}}, 0}} {
		f := start(t, root)
		f.set(step.roster)
		<-f.started
		check(t, worker.Stop(f))
		if orders, err := root.DestroyOrders(); err != nil || len(orders) != step.orders {
			t.Errorf("the orders are %v, %v; want %d", orders, err, step.orders)
		}
	}
	for name, folder := range folders {
		if want := name == restored || name == unordered; exists(folder) != want {
			t.Errorf("the storage of %s exists: %t", name, !want)
		}
	}
}

func TestAUniterCanRestartTheAgent(t *testing.T) {
	f := start(t, unitfiles.Root(t.TempDir()))
	f.set(units{"web/0": {Application: "uuid"}, "web/1": {Application: "uuid"}})
	(<-f.started).fail <- agentconfig.ErrRestart
	if err := f.Wait(); !errors.Is(err, agentconfig.ErrRestart) {
		t.Errorf("the deployer ended with %v", err)
	}
	check(t, (<-f.started).Wait())
}

func TestOnlyAUnitThatWasRemovedIsTornDown(t *testing.T) {
	const removed, unknownToARestore, present = "web/0", "web/1", "web/2"
	root := unitfiles.Root(t.TempDir())
	for name, generation := range map[domain.UnitName]uint64{removed: 2, unknownToARestore: 1, present: 2} {
		check(t, root.Unit(name).Save(unitstate.New("uuid", "incarnation")))
		told := domain.UnitAssignment{Application: "uuid", Unit: domain.Unit{Key: domain.UnitKey{Name: name}}}
		check(t, root.Unit(name).SaveLastKnown(unitfiles.LastKnown{Generation: generation, Assignment: told}))
	}
	f := start(t, root)
	f.roster.Set(&unitfeed.Roster{Stream: 1, Generation: 2, Units: units{present: {Application: "uuid"}, removed: {Application: "another"}}})
	first, second := <-f.started, <-f.started
	if first.name != removed {
		first, second = second, first
	}
	if first.name != removed || first.standIn == nil || second.name != present || second.standIn != nil {
		t.Fatalf("started %s with %p, and %s with %p", first.name, first.standIn, second.name, second.standIn)
	}
	eventually(t, "the unknown unit to be set aside", func() bool { return exists(filepath.Join(string(root), "units-set-aside/unit-web-1")) })

	_, err := first.standIn.FinishUnit(t.Context(), nil)
	check(t, err)
	if next := <-f.started; next.name != removed || next.standIn != nil || !first.abandoned.Load() {
		t.Errorf("after the teardown, %s was started with %p", next.name, next.standIn)
	}
}

package refresher

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
)

const timeout = time.Minute

var (
	active  = &domain.WorkloadStatus{State: domain.WorkloadActive}
	blocked = &domain.WorkloadStatus{State: domain.WorkloadBlocked, Message: "no database"}
	waiting = &domain.WorkloadStatus{State: domain.WorkloadWaiting, Message: "warming up"}
)

// fixture has three settled units.
type fixture struct {
	*testing.T
	*storetest.Cluster
	clock  *testclock.Clock
	driver *Driver
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, Cluster: storetest.New(t), clock: testclock.NewClock(time.Now())}
	f.Deploy(3)
	f.newLeader()
	return f
}

func (f *fixture) newLeader() {
	f.driver = &Driver{Config: Config{Leader: f.Cluster, Presence: f.Cluster, Clock: f.clock, Logger: slog.New(slog.DiscardHandler)}}
}

func (f *fixture) refresh(digest domain.Digest, batch int, forceUnits bool) {
	f.Helper()
	storetest.Must(f.Cluster, store.RefreshApplication{
		Application: storetest.Web, Charm: storetest.Charm(digest), Batch: batch, BatchTimeout: timeout, ForceUnits: forceUnits,
	})
}

// passes makes two, so that a batch that the first begins is seen and judged.
func (f *fixture) passes() *domain.Refresh {
	f.Helper()
	for range 2 {
		if err := f.driver.Pass(f.Context()); err != nil {
			f.Fatal(err)
		}
	}
	return storetest.Read(f.Cluster, func(r store.Reader) (domain.Application, error) { return r.Application(storetest.Web) }).Refresh
}

func (f *fixture) wantTurn(units ...domain.UnitName) {
	f.Helper()
	if refresh := f.passes(); refresh == nil || refresh.Stopped != "" || !slices.Equal(refresh.Turn, units) {
		f.Fatalf("the refresh is %+v, want the turn of %v", refresh, units)
	}
}

func (f *fixture) wantStop(reason string) {
	f.Helper()
	if refresh := f.passes(); refresh == nil || !strings.Contains(refresh.Stopped, reason) || !strings.Contains(refresh.Stopped, "muster refresh -m prod web") {
		f.Fatalf("the refresh is %+v, want it stopped with %q", refresh, reason)
	}
}

func (f *fixture) wantEnd() {
	f.Helper()
	if refresh := f.passes(); refresh != nil {
		f.Fatalf("the refresh is still %+v", refresh)
	}
}

func TestBatchesGoInTurn(t *testing.T) {
	f := newFixture(t)
	f.refresh("second", 2, false)
	f.wantTurn("web/0", "web/1")
	f.RunHooks("web/0", active)
	f.wantTurn("web/0", "web/1")
	f.RunHooks("web/1", nil)
	f.wantTurn("web/2")
	storetest.Must(f.Cluster, store.RemoveUnits{Model: storetest.Model, Units: []domain.UnitName{"web/2"}})
	f.wantEnd()
}

func TestARefreshStopsForGoodAtTheFirstBadUnit(t *testing.T) {
	for reason, happen := range map[string]func(*fixture){
		`hook "upgrade-charm" of unit web/0 failed`:     func(f *fixture) { f.FailHook("web/0") },
		`unit web/0 is blocked: "no database"`:          func(f *fixture) { f.RunHooks("web/0", blocked) },
		"machine 1, which has unit web/0, is down":      func(f *fixture) { f.Agents["1"] = presence.Absent },
		"web/0 has not finished its hooks after 1m0s":   func(f *fixture) { f.clock.Advance(timeout) },
		"web/0 is not active after 1m0s, but waiting":   func(f *fixture) { f.RunHooks("web/0", waiting); f.clock.Advance(timeout) },
		"unit web/1 is next, and its machine 2 is down": func(f *fixture) { f.RunHooks("web/0", active); f.Agents["2"] = presence.Absent },
	} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t)
			f.refresh("second", 1, false)
			f.wantTurn("web/0")
			happen(f)
			f.wantStop(reason)

			clear(f.Agents)
			storetest.Must(f.Cluster, store.Configure{Application: storetest.Web, Trust: new(true)})
			f.RunHooks("web/0", active)
			f.wantStop(reason)
			if got := f.Unit("web/1").Unit.Charm.SHA256; got != "first" {
				t.Fatalf("web/1 was given charm %s", got)
			}
			f.refresh("second", 1, false)
			f.wantTurn("web/1")
		})
	}
}

func TestTheStatusFromBeforeTheUpgradeIsNotJudged(t *testing.T) {
	f := newFixture(t)
	f.refresh("second", 0, false)
	f.RunHooks("web/0", blocked)
	f.RunHooks("web/1", active)
	f.FailHook("web/2")
	f.refresh("third", 1, false)
	f.wantTurn("web/0")
	f.RunHooks("web/0", active)
	f.wantTurn("web/1")
	f.RunHooks("web/1", active)
	f.wantStop(`unit web/2 is next, and its hook "upgrade-charm" has failed`)
	f.refresh("third", 1, true)
	f.wantTurn("web/2")
	f.RunHooks("web/2", active)
	f.wantEnd()
}

func TestANewLeaderStartsTheWaitAfresh(t *testing.T) {
	f := newFixture(t)
	f.refresh("second", 1, false)
	f.wantTurn("web/0")
	f.clock.Advance(timeout)
	f.newLeader()
	f.Agents["1"] = presence.Missing
	f.wantTurn("web/0")
}

func TestARollbackTakesOnlyTheRefreshedUnits(t *testing.T) {
	f := newFixture(t)
	f.refresh("second", 1, false)
	f.wantTurn("web/0")
	f.RunHooks("web/0", blocked)
	f.wantStop("blocked")
	f.refresh("first", 1, false)
	f.wantTurn("web/0")
	f.RunHooks("web/0", active)
	f.wantEnd()
}

package unitreaper

import (
	"log/slog"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestARelationWaitsOnlyForUnitsThatCanLeaveIt(t *testing.T) {
	cluster, clock := storetest.New(t), testclock.NewClock(time.Now())
	sweeper := &Sweeper{Config: Config{Leader: cluster, Presence: cluster, Clock: clock, Logger: slog.New(slog.DiscardHandler)}}
	leaves := func(want int) {
		t.Helper()
		if err := sweeper.Pass(t.Context()); err != nil {
			t.Fatal(err)
		}
		if left := storetest.Read(cluster, func(r store.Reader) ([]domain.Relation, error) { return r.Relations(storetest.Model) }); len(left) != want {
			t.Fatalf("left %v, want %d", left, want)
		}
	}
	cluster.Deploy(2)
	storetest.Must(cluster, store.Deploy{Application: domain.ApplicationKey{Model: storetest.Model, Name: "watch"}, Charm: domain.Charm{
		SHA256: "watch", Definition: charm.Definition{Endpoints: map[string]charm.Endpoint{"hosts": {Role: charm.Requires, Interface: domain.JujuInfo}}},
	}})
	ends := [2]domain.EndpointRef{{Application: "web"}, {Application: "watch"}}
	relate := func() {
		t.Helper()
		id := storetest.Must(cluster, store.Integrate{Model: storetest.Model, Endpoints: ends}).Relation.Key.ID
		for _, name := range []domain.UnitName{"web/0", "web/1"} {
			unit := cluster.Unit(name)
			unit.Unit.Progress.Relations = map[domain.RelationID]domain.RelationProgress{id: {}}
			storetest.Must(cluster, store.CommitHook{Claim: unit.Machine.Claim, Commit: domain.HookCommit{
				Unit: name, Incarnation: unit.Unit.Incarnation, Number: unit.Unit.LastHook + 1, Progress: unit.Unit.Progress,
			}})
		}
	}

	relate()
	cluster.Agents["1"], cluster.Agents["2"] = presence.Absent, presence.Absent
	leaves(1)
	cluster.Agents["2"] = presence.Missing
	storetest.Must(cluster, store.RemoveRelation{Model: storetest.Model, Endpoints: ends})
	leaves(1)
	clock.Advance(time.Hour)
	leaves(1)
	cluster.Agents["2"] = presence.Absent
	leaves(0)

	clear(cluster.Agents)
	relate()
	storetest.Must(cluster, store.RemoveRelation{Model: storetest.Model, Endpoints: ends, Force: true})
	leaves(1)
	clock.Advance(ForcedGrace - time.Second)
	leaves(1)
	clock.Advance(time.Second)
	leaves(0)
}

package unitreaper

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/store/storetest"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

func TestOnlyAUnitWhoseAgentCanFinishItIsWaitedFor(t *testing.T) {
	cluster, clock := storetest.New(t), testclock.NewClock(time.Now())
	config := Config{Leader: cluster, Presence: cluster, Clock: clock, Logger: slog.New(slog.DiscardHandler)}
	sweeper := &Sweeper{Config: config}
	leaves := func(want ...domain.UnitName) {
		t.Helper()
		if err := sweeper.Pass(t.Context()); err != nil {
			t.Fatal(err)
		}
		units := storetest.Read(cluster, func(r store.Reader) ([]domain.Unit, error) { return r.Units(storetest.Web) })
		if got := lists.Map(units, func(u domain.Unit) domain.UnitName { return u.Key.Name }); !slices.Equal(got, want) {
			t.Fatalf("left %v, want %v", got, want)
		}
	}
	cluster.Deploy(3)
	// No agent takes web/3 on, and the machine of web/4 never starts.
	storetest.Must(cluster, store.AddUnits{Application: storetest.Web, Count: 2, Placements: []placement.Directive{{Kind: placement.Machine, Value: "1"}}})
	cluster.Agents["2"], cluster.Agents["3"] = presence.Missing, presence.Absent
	leaves("web/0", "web/1", "web/2", "web/3", "web/4")

	remove := store.RemoveUnits{Model: storetest.Model, Applications: []domain.ApplicationName{"web"}}
	storetest.Must(cluster, remove)
	cluster.FailHook("web/0")
	leaves("web/0", "web/1")
	clock.Advance(time.Hour)
	leaves("web/0", "web/1")

	remove.Force = true
	storetest.Must(cluster, remove)
	leaves("web/0", "web/1")
	clock.Advance(ForcedGrace)
	sweeper = &Sweeper{Config: config}
	leaves("web/0", "web/1")
	clock.Advance(ForcedGrace)
	leaves()
	if dying := storetest.Read(cluster, store.Reader.Dying); len(dying) > 0 {
		t.Errorf("machines are still dying: %v", dying)
	}
}

func TestManyUnitsGoInOnePassWithALineForEachMachine(t *testing.T) {
	cluster := storetest.New(t)
	cluster.Deploy(2)
	for _, machine := range []string{"1", "2"} {
		to := slices.Repeat([]placement.Directive{{Kind: placement.Machine, Value: machine}}, batchSize-1)
		storetest.Must(cluster, store.AddUnits{Application: storetest.Web, Count: len(to), Placements: to})
	}
	storetest.Must(cluster, store.RemoveUnits{Model: storetest.Model, Applications: []domain.ApplicationName{"web"}})
	var log strings.Builder
	sweeper := Sweeper{Config: Config{
		Leader: cluster, Presence: cluster, Clock: testclock.NewClock(time.Now()), Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}}
	if err := sweeper.Pass(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left := storetest.Read(cluster, store.Reader.DyingUnits); len(left) != 2 {
		t.Errorf("%d units are left, want the 2 that an agent has taken on", len(left))
	}
	// The second machine's units are in both batches.
	if text := log.String(); strings.Count(text, "\n") != 3 || !strings.Contains(text, "web/11 and 989 more") {
		t.Errorf("the log has:\n%.2000s", text)
	}
}

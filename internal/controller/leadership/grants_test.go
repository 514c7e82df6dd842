package leadership_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// TestNeverTwoLeaders lets any time pass between reading a lead and acting on it, and
// between proposing a move and its landing, and replaces the raft leader at any point.
func TestNeverTwoLeaders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(0, 0)
		grants := leadership.NewGrants(now)
		stored := store.Lead{UUID: "uuid", Leader: "web/0", Epoch: 1, Machine: "0"}
		// seen is what this raft leader has read, and proposed the epochs of its moves that have yet to land.
		seen, proposed := []store.Lead{stored}, []uint64(nil)
		relies := map[domain.UnitName]time.Time{}
		advance := func(t *rapid.T) {
			stored.Leader = domain.ApplicationName("web").Unit(rapid.IntRange(0, 2).Draw(t, "successor"))
			stored.Epoch++
			seen = append(seen, stored)
		}
		recent := func(t *rapid.T) store.Lead { return rapid.SampledFrom(seen[max(len(seen)-2, 0):]).Draw(t, "lead") }
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) {
				now = now.Add(rapid.SampledFrom([]time.Duration{time.Second, leadership.Promise - 1, leadership.Promise}).Draw(t, "time"))
			},
			"ask": func(t *rapid.T) {
				// A unit that has resigned takes no answer about that epoch.
				if lead := recent(t); grants.Grant(lead, now) && lead.Machine != "resigned" {
					relies[lead.Leader] = now.Add(leadership.Promise)
				}
			},
			"propose": func(t *rapid.T) {
				if lead := recent(t); grants.Close(lead, now) {
					proposed = append(proposed, lead.Epoch)
				}
			},
			"land": func(t *rapid.T) {
				if slices.Contains(proposed, stored.Epoch) {
					advance(t)
				}
			},
			"resign": func(t *rapid.T) {
				delete(relies, stored.Leader)
				seen[len(seen)-1].Machine = "resigned"
				advance(t)
			},
			"prune": func(*rapid.T) { grants.Prune([]store.Lead{stored}, now) },
			"elect": func(*rapid.T) { grants, seen, proposed = leadership.NewGrants(now), []store.Lead{stored}, nil },
			"": func(t *rapid.T) {
				for unit, until := range relies {
					if now.Before(until) && unit != stored.Leader {
						t.Fatalf("%s leads while %s may rely on a yes for %s more", stored.Leader, unit, until.Sub(now))
					}
				}
			},
		})
	})
}

func TestALeadMayMoveAsSoonAsItsPromiseRunsOut(t *testing.T) {
	began := time.Unix(0, 0)
	grants, lead := leadership.NewGrants(began), store.Lead{UUID: "uuid", Leader: "web/0", Epoch: 1, Machine: "0"}
	if !grants.Close(store.Lead{UUID: "leaderless"}, began) {
		t.Error("an application with no leader had to wait")
	}
	yes := began.Add(time.Minute)
	if !grants.Grant(lead, yes) {
		t.Fatal("the leader was told no")
	}
	// The list was read before the application was deployed.
	grants.Prune(nil, yes)
	if grants.Close(lead, yes.Add(leadership.Promise-1)) || !grants.Close(lead, yes.Add(leadership.Promise)) {
		t.Error("the lead must be free to move exactly when the promise runs out")
	}
}

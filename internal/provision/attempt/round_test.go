package attempt

import (
	"context"
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// emptyLedger never shows a commit.
type emptyLedger struct{ Ledger }

func (emptyLedger) Usage(context.Context, domain.Machine) (Usage, error) { return Usage{}, nil }

func (emptyLedger) Reserved(context.Context, domain.CloudName, plugins.InstanceID) (bool, error) {
	return false, nil
}

func TestChoicesSpreadAndShareNoNodeBeforeAnyIsCommitted(t *testing.T) {
	node := func(id, zone string) plugins.Candidate {
		return plugins.Candidate{ID: id, Hardware: plugins.Hardware{Zone: zone}}
	}
	var r round
	var got []string
	for range 4 {
		// Machines with different constraints have offers of their own.
		offer := &plugins.Offer{Candidates: []plugins.Candidate{node("a1", "a"), node("a2", "a"), node("b1", "b")}}
		candidate, shortfall, err := r.choose(t.Context(), emptyLedger{}, domain.Machine{Key: domain.MachineKey{Model: "m"}}, offer, Preference{})
		if err != nil {
			t.Fatal(err)
		}
		if shortfall == nil {
			got = append(got, candidate.ID)
		}
	}
	if want := []string{"a1", "b1", "a2"}; !slices.Equal(got, want) {
		t.Errorf("chose %v; want %v", got, want)
	}
}

package attempt

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// roundSize bounds how long choices go on from one reading of the ledger.
const roundSize = 32

// round lets each choice see the ones before, so that they spread and never
// name one node, without each waiting for the last one's commit.
type round struct {
	// mu is held while a candidate is chosen, and guards the shared offers too.
	mu sync.Mutex
	// model is empty if the usage holds for one machine alone.
	model  domain.ModelUUID
	usage  Usage
	chosen []plugins.Candidate

	commits     sync.WaitGroup
	uncommitted atomic.Int32
}

// choose takes the best candidate from an offer, or says why there is none. If
// there is one, the caller must call committed when its claim's commit has ended.
func (r *round) choose(ctx context.Context, ledger Ledger, machine domain.Machine, offer *plugins.Offer, prefer Preference) (plugins.Candidate, *domain.Failure, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	model := machine.Key.Model
	if machine.Controller != nil || machine.Group.OnePerZone {
		model = ""
	}
	if model == "" || model != r.model || r.uncommitted.Load() == 0 || len(r.chosen) == roundSize {
		r.commits.Wait()
		usage, err := ledger.Usage(ctx, machine)
		if err != nil {
			return plugins.Candidate{}, nil, err
		}
		r.model, r.usage, r.chosen = model, usage, nil
	}
	prefer.Usage = r.usage
	candidate, shortfall, err := take(ctx, withChosen{ledger, r.chosen}, machine.Cloud, keepToFreeZones(offer, machine, r.usage.ZoneHolds), prefer)
	if err != nil || shortfall != nil {
		return candidate, shortfall, err
	}
	r.usage.Add(candidate)
	r.chosen = append(r.chosen, candidate)
	r.uncommitted.Add(1)
	r.commits.Add(1)
	return candidate, nil, nil
}

func (r *round) committed() {
	r.uncommitted.Add(-1)
	r.commits.Done()
}

// withChosen is a ledger that counts the round's nodes as reserved.
type withChosen struct {
	Ledger
	chosen []plugins.Candidate
}

func (l withChosen) Reserved(ctx context.Context, cloud domain.CloudName, node plugins.InstanceID) (bool, error) {
	if slices.ContainsFunc(l.chosen, func(c plugins.Candidate) bool { return !c.Create && c.ID == string(node) }) {
		return true, nil
	}
	return l.Ledger.Reserved(ctx, cloud, node)
}

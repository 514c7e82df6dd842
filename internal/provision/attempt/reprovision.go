package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file has how a machine that is being reprovisioned chooses its node.

// permitted returns the part of an offer that a reprovisioning allows. order may be nil.
func permitted(offer plugins.Offer, order *domain.Reprovisioning) plugins.Offer {
	if order == nil || len(offer.Candidates) == 0 {
		return offer
	}
	name := cmp.Or(order.From.Name, order.From.ID)
	switch offer.Candidates = lists.Filter(offer.Candidates, order.Permits); {
	case len(offer.Candidates) > 0:
	case order.NewNode && len(order.Avoid) > 0:
		offer.Shortfall = "nothing matches but the nodes that are being replaced"
	case order.NewNode:
		offer.Shortfall = fmt.Sprintf("nothing matches but %s, which is being replaced", name)
	default:
		offer.Shortfall = fmt.Sprintf("the cloud does not offer %s", name)
	}
	return offer
}

// distance is least for the place that a machine had, and then for its zone.
func distance(candidate plugins.Candidate, order *domain.Reprovisioning) int {
	switch {
	case order == nil, order.IsFrom(candidate):
		return 0
	case candidate.Hardware.Zone == order.From.Hardware.Zone:
		return 1
	default:
		return 2
	}
}

// forOwner is a ledger as one machine sees it. The node that the machine is to take
// again is reserved against every other, so only its own attempts can stand in the way.
type forOwner struct {
	Ledger
	job Job
}

func (l forOwner) Reserved(ctx context.Context, cloud domain.CloudName, node plugins.InstanceID) (bool, error) {
	if node != l.job.Machine.Reprovisioning.SameNode() {
		return l.Ledger.Reserved(ctx, cloud, node)
	}
	return slices.ContainsFunc(l.job.Attempts, func(a domain.Attempt) bool { return a.Reserves() && a.Node() == node }), nil
}

package attempt

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/quarantine"
	"github.com/muster-ha/muster/plugins"
)

// quarantined returns the node with an id, if it may not be taken.
func (j Job) quarantined(id plugins.InstanceID) (domain.NodeName, bool) {
	return lists.Find(j.Quarantined, func(node domain.NodeName) bool { return node.ID == id })
}

// offerOutsideQuarantine asks for an offer, and returns it without its quarantined nodes, and those nodes.
// The first request avoids none, so that a wait can name the nodes that would have done.
func offerOutsideQuarantine(job Job, spec plugins.Spec, ask func(plugins.Spec) (plugins.Offer, error)) (plugins.Offer, []domain.NodeName, error) {
	offer, err := ask(spec)
	offer, struck := strikeQuarantined(job, offer)
	if err != nil || len(struck) == 0 || len(offer.Candidates) > 0 {
		return offer, struck, err
	}
	if spec.Placement.Host == "" && spec.Placement.Instance == "" {
		// A provider offers to create an instance only if no node will do, and may have looked no further than these.
		spec.Avoid = slices.Concat(spec.Avoid, lists.Map(job.Quarantined, func(node domain.NodeName) plugins.InstanceID { return node.ID }))
		offer, err = ask(spec)
		offer, _ = strikeQuarantined(job, offer)
	}
	switch {
	case len(offer.Candidates) > 0, offer.Pending:
	case job.Foreground != nil:
		offer.Shortfall = struck[0].String() + " matches, but the backup has it quarantined; if it has been repaired, name it with --to"
	default:
		offer.Shortfall = quarantine.Wait(struck)
	}
	return offer, struck, err
}

// withQuarantined has a shortfall name the quarantined nodes that would have done.
func withQuarantined(shortfall string, struck []domain.NodeName) string {
	if len(struck) == 0 || shortfall == quarantine.Wait(struck) {
		return shortfall
	}
	return shortfall + "; " + quarantine.Wait(struck)
}

func strikeQuarantined(job Job, offer plugins.Offer) (_ plugins.Offer, struck []domain.NodeName) {
	if len(job.Quarantined) == 0 {
		return offer, nil
	}
	offer.Candidates = slices.DeleteFunc(slices.Clone(offer.Candidates), func(c plugins.Candidate) bool {
		node, barred := job.quarantined(plugins.InstanceID(c.ID))
		if barred = barred && exists(c); barred {
			struck = append(struck, node)
		}
		return barred
	})
	return offer, struck
}

// quarantineFailure ends an attempt whose node was quarantined after it was claimed, or was
// picked by a cloud that offers no choice. It is nil for any other.
func quarantineFailure(job Job, attempt domain.Attempt) *domain.Failure {
	node, barred := job.quarantined(attempt.Instance.ID)
	if !barred {
		return nil
	}
	return &domain.Failure{Kind: domain.NodeQuarantined, Message: quarantine.Outcome(node.String(), false)}
}

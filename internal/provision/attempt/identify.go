package attempt

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// mustIdentify reports whether an attempt may have started an instance that is
// not on record, because a recovery or a restore lost the cloud's answer, and
// the machine needs that instance named: to run on it, or to keep it.
func mustIdentify(job Job, attempt domain.Attempt, claim *claimMemory) bool {
	m := job.Machine
	if m == nil || m.Claim != attempt.Claim || attempt.Instance.ID != "" || claim.holdsNothing {
		return false
	}
	if m.Life != domain.Dead {
		return attempt.Phase == domain.Joined
	}
	inherited := attempt.Phase == domain.Claimed && !attempt.Began.After(job.Cluster.Regenerated)
	return m.KeepInstance && (attempt.Phase == domain.Joined || inherited)
}

// identify records the instance that the cloud shows under the attempt's claim.
func (p pass) identify(ctx context.Context) error {
	p.again(&p.claim.call)
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err != nil {
		return err
	}
	defer cloud.end()
	answer, err := p.search(cloud)
	if err != nil {
		return err
	}
	held := answer.Instances
	if len(held) == 0 {
		p.claim.holdsNothing = answer.proven()
		return nil
	}
	// A request that was sent twice may have left a second instance, which was never
	// started, or may yet. The doubt has the claim swept.
	p.claim.doubt.Acquire = true
	p.claim.lastSent = later(p.claim.lastSent, p.Clock.Now())
	started := slices.IndexFunc(held, func(i plugins.Instance) bool { return i.State != plugins.StateHeld })
	event := domain.Event{Kind: domain.EventAcquired, Instance: held[max(started, 0)]}
	if p.attempt.Phase == domain.Joined {
		event.Kind = domain.EventIdentified
	}
	return p.record(ctx, event)
}

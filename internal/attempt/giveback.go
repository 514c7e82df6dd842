package attempt

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	sweepInterval = 15 * time.Second
	// keepTries is how often a forced removal tries to mark a kept instance.
	keepTries = 3
)

func (p pass) release(ctx context.Context) error {
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err != nil {
		return p.linger(ctx, err.Error())
	}
	defer cloud.end()
	if p.attempt.Instance.ID == "" {
		// The id is committed first: a release that fails may erase the claim.
		held, err := p.lookup(cloud)
		switch {
		case err != nil:
			return p.linger(ctx, err.Error())
		case len(held) > 0:
			return p.record(ctx, domain.Event{Kind: domain.EventFound, Instance: held[0]})
		default:
			return p.record(ctx, domain.Event{Kind: domain.EventReleased})
		}
	}
	progress, err := cloud.Release(cloud.ctx, p.attempt.Instance.ID, p.job.Cluster.Mark(p.attempt))
	p.claim.unanswered(err, domain.Doubt{Release: true}, p.Clock.Now())
	switch {
	case err != nil:
		return p.linger(ctx, err.Error())
	case !progress.Done:
		return p.linger(ctx, progress.Message)
	}
	p.memory.lookAgain(p.Clock.Now())
	return p.record(ctx, domain.Event{Kind: domain.EventReleased})
}

// keep marks the instance, so that kill-controller spares it, and lets it go.
func (p pass) keep(ctx context.Context) error {
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err == nil {
		defer cloud.end()
		mark := p.job.Cluster.Mark(p.attempt)
		mark.Keep = true
		err = cloud.Mark(cloud.ctx, p.attempt.Instance.ID, mark)
	}
	outOfPatience := p.job.Machine.Forced && p.claim.call.tries >= keepTries
	if err != nil && plugins.KindOf(err) != plugins.NotFound && !outOfPatience {
		return p.linger(ctx, "marking the instance as kept: "+err.Error())
	}
	return p.record(ctx, domain.Event{Kind: domain.EventKept})
}

// sweep looks for what an unanswered call has left under a claim, until no
// such call can land any more.
func (p pass) sweep(ctx context.Context) error {
	began := p.Clock.Now()
	p.claim.nextSweep = began.Add(sweepInterval)
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err != nil {
		return err
	}
	defer cloud.end()
	held, err := p.lookup(cloud)
	if err != nil {
		return err
	}
	if p.attempt.Phase == domain.Released && len(held) > 0 {
		return p.record(ctx, domain.Event{Kind: domain.EventFound, Instance: held[0]})
	}
	clean := true
	for _, instance := range held {
		if instance.ID == p.attempt.Instance.ID {
			continue
		}
		// The committed attempt names its one instance, so any other is surplus.
		clean = false
		p.Logger.WarnContext(ctx, "releasing a surplus instance", "machine", p.job.Key.ID, "instance", instance.ID)
		if _, err := cloud.Release(cloud.ctx, instance.ID, p.job.Cluster.Mark(p.attempt)); err != nil {
			return err
		}
	}
	quietAt := p.claim.lastSent.Add(cloud.info.Site.RequestLifetime)
	switch {
	case !clean:
		return nil
	case began.Before(quietAt):
		if quietAt.Before(p.claim.nextSweep) {
			p.claim.nextSweep = quietAt
		}
		return nil
	}
	p.claim.doubt = domain.Doubt{}
	return p.record(ctx, domain.Event{Kind: domain.EventSettled})
}

func (p pass) lookup(cloud session) ([]plugins.Instance, error) {
	return cloud.Lookup(cloud.ctx, plugins.LookupRequest{Claim: p.attempt.Claim, Candidate: p.attempt.Candidate})
}

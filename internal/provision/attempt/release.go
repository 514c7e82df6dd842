package attempt

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/core/domain"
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
		return p.retryEnding(ctx, err)
	}
	defer cloud.end()
	if p.attempt.Instance.ID == "" {
		return p.releaseUnnamed(ctx, cloud)
	}
	// An adopted instance only loses its mark, and stays in sight.
	adopted := p.attempt.Tenure == plugins.Adopted
	believed := Conclusive(cloud.info) || adopted
	// The client takes over claims from a cluster that may not have finished sweeping them.
	maybeSurplus := p.job.Foreground != nil && !adopted && !p.claim.searched
	if !believed || maybeSurplus {
		answer, err := p.search(cloud)
		if err != nil {
			return p.retryEnding(ctx, err)
		}
		instance, shown := answer.Find(p.attempt.Instance.ID)
		if maybeSurplus && instance.Mark.Keep {
			// The release would spare it too, but only after its disks had been given an erase order.
			return p.record(ctx, domain.Event{Kind: domain.EventSpared})
		}
		if maybeSurplus && slices.ContainsFunc(answer.Instances, p.isSurplus) {
			p.claim.doubt.Acquire = true
		}
		p.claim.searched = true
		// A provider that is not conclusive reports Done for whatever its cloud fails to list.
		if !believed && !answer.proven() {
			return p.keepWaiting(ctx, unconfirmed{cloud.info.Site}.Error())
		}
		believed = believed || !shown
	}
	if err := p.orderErase(cloud); err != nil && plugins.KindOf(err) != plugins.NotFound {
		return p.retryEnding(ctx, err)
	}
	mark := p.job.Cluster.Mark(p.attempt)
	mark.Unused = cloud.info.Abilities.Erase && p.job.neverUsed(p.attempt)
	progress, err := cloud.Release(cloud.ctx, p.attempt.Instance.ID, mark)
	p.claim.unanswered(err, domain.Doubt{Release: true}, p.Clock.Now())
	switch {
	case err != nil:
		return p.retryEnding(ctx, err)
	case !progress.Done:
		return p.keepWaiting(ctx, progress.Message)
	case progress.Kept:
		if err := p.record(ctx, domain.Event{Kind: domain.EventSpared}); !errors.Is(err, apierror.Conflict) {
			return err
		}
		// Format 1 has no such event, and ends the attempt as released.
	case !believed:
		// The listings may have failed since the search, so the claim is swept.
		p.claim.doubt.Acquire = true
	}
	// Whatever a sweep finds next needs an order of its own.
	p.claim.erasing = false
	p.memory.lookAgain(p.Clock.Now())
	return p.record(ctx, domain.Event{Kind: domain.EventReleased})
}

// isSurplus is for an instance under the attempt's claim. The committed attempt
// names its one instance, so any other is surplus.
func (p pass) isSurplus(instance plugins.Instance) bool { return instance.ID != p.attempt.Instance.ID }

// releaseUnnamed ends an attempt that has no instance on record.
func (p pass) releaseUnnamed(ctx context.Context, cloud session) error {
	answer, err := p.search(cloud)
	willBeSwept := p.attempt.Doubt.Or(p.claim.doubt).Acquire
	switch {
	case err != nil:
		return p.retryEnding(ctx, err)
	case len(answer.Instances) > 0:
		// The id is committed first: a release that fails may erase the claim.
		return p.record(ctx, domain.Event{Kind: domain.EventFound, Instance: answer.Instances[0]})
	case answer.proven(), p.claim.neverGranted, willBeSwept:
		return p.record(ctx, domain.Event{Kind: domain.EventReleased})
	default:
		return p.keepWaiting(ctx, unconfirmed{cloud.info.Site}.Error())
	}
}

// orderErase has the cloud erase a controller's disks when its instance is
// released, by whoever: they hold the cluster's keys and credentials.
func (p pass) orderErase(cloud session) error {
	hasKeys := p.job.sent(p.attempt).Keys || p.job.Machine != nil && p.job.Machine.HasHeldKeys()
	if !hasKeys || !cloud.info.Abilities.Erase || p.attempt.Tenure == plugins.Adopted || p.claim.erasing {
		return nil
	}
	err := cloud.EraseOnRelease(cloud.ctx, p.attempt.Instance.ID, p.job.Cluster.Mark(p.attempt))
	p.claim.erasing = err == nil
	return err
}

// keep marks the instance, so that kill-controller spares it, and lets it go.
func (p pass) keep(ctx context.Context) error {
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err == nil {
		defer cloud.end()
		err = p.markKept(cloud)
	}
	outOfPatience := p.job.Machine.Forced && p.claim.call.tries >= keepTries
	if err != nil && plugins.KindOf(err) != plugins.NotFound && !outOfPatience {
		return p.retryEnding(ctx, errors.Annotate(err, "marking the instance as kept"))
	}
	return p.record(ctx, domain.Event{Kind: domain.EventKept})
}

// markKept leaves as it is a keep mark that an earlier generation made.
func (p pass) markKept(cloud session) error {
	if p.job.Cluster.Generation > 1 {
		answer, err := p.search(cloud)
		if instance, _ := answer.Find(p.attempt.Instance.ID); err != nil || instance.Mark.Keep {
			return err
		}
	}
	mark := p.job.Cluster.Mark(p.attempt)
	mark.Keep = true
	return p.doubtNotFound(cloud, cloud.Mark(cloud.ctx, p.attempt.Instance.ID, mark))
}

// sweep looks for what an unanswered call has left under a claim, until no
// such call can land any more and the cloud is known to hide nothing.
func (p pass) sweep(ctx context.Context) error {
	began := p.Clock.Now()
	if p.job.Foreground != nil {
		p.again(&p.claim.sweep)
	} else {
		p.claim.sweep.next = began.Add(sweepInterval)
	}
	cloud, err := p.open(ctx, p.attempt.Cloud, p.job.CallTimeout)
	if err != nil {
		return err
	}
	defer cloud.end()
	answer, err := p.search(cloud)
	if err != nil {
		return err
	}
	unkept := slices.DeleteFunc(slices.Clone(answer.Instances), func(i plugins.Instance) bool { return p.attempt.KeptBy(i.Mark) })
	if p.attempt.Phase == domain.Released && len(unkept) > 0 {
		return p.record(ctx, domain.Event{Kind: domain.EventFound, Instance: unkept[0]})
	}
	mayAcquire := p.attempt.Doubt.Or(p.claim.doubt).Acquire
	clean := answer.proven() || !mayAcquire
	for _, instance := range unkept {
		if !p.isSurplus(instance) {
			continue
		}
		clean = false
		p.Logger.WarnContext(ctx, "releasing a surplus instance", "machine", p.job.Key.ID, "instance", instance.ID)
		if _, err := cloud.Release(cloud.ctx, instance.ID, p.job.Cluster.Mark(p.attempt)); err != nil {
			return err
		}
	}
	quietAt := later(p.claim.lastSent.Add(cloud.info.Site.RequestLifetime), p.job.sent(p.attempt).Requests.Until)
	if mayAcquire && !answer.Certain {
		quietAt = quietAt.Add(LandingTime)
	}
	switch {
	case began.Before(quietAt):
		p.step.Awaited = "a request that got no answer may still take a node until " + quietAt.Local().Format(time.TimeOnly)
		if clean && quietAt.Before(p.claim.sweep.next) {
			p.claim.sweep.next = quietAt
		}
		return nil
	case !answer.proven() && !clean:
		p.step.Awaited = unconfirmed{cloud.info.Site}.Error()
		return nil
	case !clean:
		p.step.Awaited = "checking that it is gone"
		return nil
	}
	p.claim.doubt = domain.Doubt{}
	return p.record(ctx, domain.Event{Kind: domain.EventSettled})
}

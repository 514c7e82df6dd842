package attempt

import (
	"context"
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// startTries is how often a start may fail before the node is blamed for it,
// as when its power cannot be switched.
const startTries = 7

func (p pass) acquire(ctx context.Context) error {
	cloud, err := p.open(ctx, p.attempt.Cloud, acquireTimeoutFactor*p.job.CallTimeout)
	if err != nil {
		return p.retryLater(ctx, err)
	}
	defer cloud.end()
	instance, err := p.requestInstance(cloud)
	if err == nil || plugins.KindOf(err) == plugins.Transient {
		p.claim.neverGranted = false
	}
	switch plugins.KindOf(err) {
	case "":
		p.memory.look = pace{}
		return p.record(ctx, domain.Event{Kind: domain.EventAcquired, Instance: instance})
	case plugins.NoCapacity:
		p.step.Cause = err
		p.memory.missed(p.attempt.Candidate, err, p.Clock.Now())
		return p.record(ctx, domain.Event{Kind: domain.EventMissed, Failure: domain.FailureOf(err)})
	case plugins.Invalid:
		return p.fail(ctx, domain.FailureOf(err))
	default:
		return p.retryLater(ctx, err)
	}
}

// requestInstance asks the cloud for the attempt's candidate.
func (p pass) requestInstance(cloud session) (instance plugins.Instance, err error) {
	if p.job.sent(p.attempt).Requests.Count > 0 {
		// Finding what a lost reply took settles the doubt; asking again would not.
		held, err := cloud.Lookup(cloud.ctx, plugins.LookupRequest{Claim: p.attempt.Claim, Candidate: p.attempt.Candidate})
		if err != nil {
			return instance, err
		} else if len(held) > 0 {
			return held[0], nil
		}
	}
	if p.job.Spec.LXDProfile != nil && !cloud.info.Site.AppliesLXDProfiles {
		return instance, plugins.Errorf(plugins.Invalid, "a unit's charm has an LXD profile, and the cluster's lxd plugin is too old to apply one; replace it with muster add-plugin")
	}
	err = p.send(cloud, func(ctx context.Context) (err error) {
		// An adoption replaces a mark, and that may bear a lock.
		mark := domain.WithLock(p.job.Cluster.Mark(p.attempt), p.attempt.Tenure != plugins.Acquired && p.job.Machine.WantsLockMark())
		instance, err = cloud.Acquire(ctx, plugins.AcquireRequest{Mark: mark, Spec: p.job.Spec, Candidate: p.attempt.Candidate})
		return err
	})
	return instance, err
}

func (p pass) start(ctx context.Context) error {
	if failure := quarantineFailure(p.job, p.attempt); failure != nil {
		return p.fail(ctx, failure)
	}
	boot, err := p.Ledger.Boot(ctx, p.attempt)
	if err != nil {
		return p.retryLater(ctx, err)
	}
	cloud, err := p.open(ctx, p.attempt.Cloud, acquireTimeoutFactor*p.job.CallTimeout)
	if err != nil {
		return p.retryLater(ctx, err)
	}
	defer cloud.end()
	if err := constraints.Check(p.job.Spec, cloud.info.Description.Constraints, p.attempt.Instance); err != nil {
		return p.fail(ctx, &domain.Failure{Kind: domain.Mismatch, Message: err.Error()})
	}
	if failure := checkZoneAsClaimed(p.job.Machine, p.attempt); failure != nil {
		return p.fail(ctx, failure)
	}
	id, mark := p.attempt.Instance.ID, domain.WithLock(p.job.Cluster.Mark(p.attempt), p.job.Machine.WantsLockMark())
	if err = cloud.Mark(cloud.ctx, id, mark); err == nil {
		err = p.orderErase(cloud)
	}
	if err == nil {
		err = p.send(cloud, func(ctx context.Context) error {
			return cloud.Start(ctx, plugins.StartRequest{Instance: id, Mark: mark, Spec: p.job.Spec, UserData: boot.UserData, Files: boot.Files})
		})
		if foreground := p.job.Foreground; foreground != nil && plugins.KindOf(err) == plugins.Transient {
			p.claim.call.next = p.Clock.Now().Add(foreground.StartPauses.Delay(p.claim.failedStarts))
			p.claim.failedStarts++
		}
	}
	err = p.doubtNotFound(cloud, err)
	_, waiting := stderrors.AsType[unconfirmed](err)
	switch kind := plugins.KindOf(err); {
	case err == nil:
		return p.record(ctx, domain.Event{Kind: domain.EventStarted})
	case waiting, kind == plugins.Unauthorised, kind == plugins.Fenced, kind == plugins.Transient && p.claim.mayStartAgain(p.job):
		return p.retryLater(ctx, err)
	default:
		return p.fail(ctx, domain.FailureOf(err))
	}
}

// retryLater arranges for a call to be repeated, and says why.
func (p pass) retryLater(ctx context.Context, cause error) error {
	p.again(&p.claim.call)
	p.ended(&p.claim.call, cause)
	return p.block(ctx, domain.FailureOf(cause))
}

// fail ends the attempt. The last node is kept only if it has something to
// show: one that never booted has not.
func (p pass) fail(ctx context.Context, failure *domain.Failure) error {
	p.blame(failure)
	err := p.record(ctx, domain.Event{
		Kind:    domain.EventFailed,
		Failure: failure,
		Final:   failure.Kind == domain.FailureKind(plugins.Invalid) || p.job.Machine.Failures >= p.job.Retries,
		Inspect: p.attempt.Phase == domain.Booting && !p.attempt.Lost,
	})
	if err == nil {
		p.breaker.failed(p.job.Key, failure.Kind, p.Clock.Now())
	}
	return err
}

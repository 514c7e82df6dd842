package attempt

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Foreground is the part of a [Job] that only the client has. It differs from a
// controller in two ways. Somebody is waiting for the command to end, so the driver
// polls sooner, and never asks twice for a candidate that was not to be had. And its
// ledger counts unanswered requests, so the driver knows what an earlier run has sent.
type Foreground struct {
	Policy
	Sent map[plugins.Claim]Sent
	// SetRequests returns once a claim's count is stored. The ledger shows the attempt as in
	// doubt while there are any, and takes one off when it records the claim's first instance.
	SetRequests func(claim plugins.Claim, requests Requests) error
}

// Policy says how a foreground driver goes from one attempt to the next.
type Policy struct {
	// StartTries is how many starts may fail before the node is blamed, and
	// StartPauses spaces them out. A failure to mark the node does not count.
	StartTries  int
	StartPauses backoff.Policy
	// ReleasePatience is how long an attempt waits for the last one's node to be
	// released. It takes the place of the delay between retries.
	ReleasePatience time.Duration
	// NoNodeBefore is the earliest that an existing node may be taken.
	NoNodeBefore time.Time
}

// Sent is what has been sent under a claim, to the cloud or to the instance.
type Sent struct {
	Requests Requests
	// Unused means that the instance was sent nothing, and Keys that it may hold the cluster's keys.
	Unused, Keys bool
}

// Requests are those that can take an instance, and have had no answer.
type Requests struct {
	Count int
	// Until is the latest that one of them can land.
	Until time.Time
}

// sent is the zero value unless the job runs in the foreground.
func (j Job) sent(attempt domain.Attempt) Sent {
	if j.Foreground == nil {
		return Sent{}
	}
	return j.Foreground.Sent[attempt.Claim]
}

func (j Job) neverUsed(attempt domain.Attempt) bool {
	if j.Foreground != nil {
		return j.sent(attempt).Unused
	}
	return j.Cluster.NeverUsed(attempt)
}

// BeingReleased reports whether an attempt has ended, but may still have or get an instance.
func BeingReleased(attempt domain.Attempt) bool {
	return attempt.Phase == domain.Releasing || attempt.Phase == domain.Released && attempt.Doubt.Acquire
}

// Releases returns the attempts that are [BeingReleased].
func (j Job) Releases() []domain.Attempt { return lists.Filter(j.Attempts, BeingReleased) }

// send makes a call that can take an instance, and notes if it goes unanswered.
func (p pass) send(cloud session, call func(context.Context) error) error {
	if p.job.Foreground == nil {
		err := call(cloud.ctx)
		p.claim.unanswered(err, domain.Doubt{Acquire: true}, p.Clock.Now())
		return err
	}
	if err := context.Cause(cloud.ctx); err != nil {
		return err
	}
	before := p.job.sent(p.attempt).Requests
	oneMore := func() Requests {
		return Requests{Count: before.Count + 1, Until: p.Clock.Now().Add(cloud.info.Site.RequestLifetime)}
	}
	after := before
	// If this is not stored, the next run only waits for longer than it needs to.
	defer func() { _ = p.job.Foreground.SetRequests(p.attempt.Claim, after) }()
	if err := p.job.Foreground.SetRequests(p.attempt.Claim, oneMore()); err != nil {
		return err
	}
	// An interrupt waits for the answer, which is far quicker than waiting out the doubt.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cloud.ctx), p.job.CallTimeout)
	defer cancel()
	err := call(ctx)
	// An acquire that may have taken an instance counts until that is on record.
	mayHaveAcquired := p.attempt.Phase == domain.Claimed && (err == nil || plugins.KindOf(err) == plugins.Transient)
	if mayHaveAcquired || plugins.InDoubt(err) {
		after = oneMore()
	}
	return err
}

// LateReleaseWait describes a wait for the releases that an earlier generation may have sent.
func LateReleaseWait(until time.Time) string {
	return fmt.Sprintf("waiting until %s, since a release by the old controllers could still land", until.Local().Format(time.TimeOnly))
}

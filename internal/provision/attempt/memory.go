package attempt

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Memory holds one machine's timers. They run on the observer's own clock, so
// they are never stored, and a new observer starts them afresh.
type Memory struct {
	round, failures int
	// quarantined is how many nodes were ruled out at the last look.
	quarantined int
	// backoffUntil holds back the attempt that follows a failure.
	backoffUntil time.Time
	// look paces the search for a candidate.
	look pace
	// freshAfter rules out offers that were fetched before it.
	freshAfter time.Time
	// misses has, by failureKey, the offers that the cloud did not honour.
	misses map[string]miss
	// awaitedReleases is how many releases were unfinished when a foreground job
	// last found no candidate. It looks again only once there are fewer.
	awaitedReleases int
	claims          map[plugins.Claim]*claimMemory
}

// miss paces the requests for one candidate.
type miss struct {
	pace
	failure *domain.Failure
}

type claimMemory struct {
	phase domain.Phase
	// bootBegan is when provisioning-timeout began to run.
	bootBegan time.Time
	// call paces the phase's cloud call.
	call  pace
	sweep pace
	// doubt is what this observer adds to the stored doubt.
	doubt domain.Doubt
	// lastSent is the latest that an unanswered call can have reached the cloud.
	lastSent time.Time
	// absence times the claim's lookups that have come back empty.
	absence Absence
	// holdsNothing means that the search for an unrecorded instance has proved that there is none.
	holdsNothing bool
	// neverGranted means that this observer made the claim, and that the cloud has
	// refused every request under it.
	neverGranted bool
	// erasing means that the cloud has been told to erase the disks on release.
	erasing bool
	// searched means that a release has looked for other instances under the claim.
	searched bool
	// failedStarts counts the starts of a foreground job that failed, and might work if repeated.
	failedStarts int
}

// Observe brings the timers up to date with stored state, and reports whether
// an attempt has been seen to succeed.
func (m *Memory) Observe(job Job, now time.Time) (succeeded bool) {
	if machine := job.Machine; machine != nil {
		if machine.Round != m.round {
			m.round, m.failures, m.backoffUntil, m.misses = machine.Round, 0, time.Time{}, nil
			m.lookAgain(now)
		}
		if machine.Failures != m.failures {
			m.failures, m.backoffUntil = machine.Failures, now.Add(domain.RetryDelay(machine.Failures))
			m.lookAgain(now)
		}
	}
	if len(job.Quarantined) != m.quarantined {
		m.quarantined = len(job.Quarantined)
		m.lookAgain(now)
	}
	claims := make(map[plugins.Claim]*claimMemory, len(job.Attempts))
	for _, attempt := range job.Attempts {
		claim := m.claims[attempt.Claim]
		if claim == nil {
			claim = inherit(job, attempt, now)
		}
		if claim.phase != attempt.Phase {
			succeeded = succeeded || attempt.Phase == domain.Joined
			claim.phase, claim.call, claim.absence = attempt.Phase, pace{}, Absence{}
		}
		if claim.bootBegan.IsZero() && attempt.Phase != domain.Claimed {
			claim.bootBegan = now
		}
		claims[attempt.Claim] = claim
	}
	m.claims = claims
	return succeeded
}

// inherit assumes the worst of an attempt that another observer was driving:
// that its phase's call is on its way to the cloud. Only a [Foreground] job knows better.
func inherit(job Job, attempt domain.Attempt, now time.Time) *claimMemory {
	if job.Foreground != nil {
		return &claimMemory{phase: attempt.Phase, neverGranted: attempt.Instance.ID == "" && !attempt.Doubt.Acquire}
	}
	claim := &claimMemory{
		phase: attempt.Phase,
		doubt: domain.Doubt{
			// A start can acquire too, on a cloud where deploying a free node takes it.
			Acquire: attempt.Phase == domain.Claimed || attempt.Phase == domain.Acquired,
			Release: attempt.Phase == domain.Releasing,
		},
		lastSent: now.Add(job.CallTimeout),
	}
	if claim.doubt.Or(attempt.Doubt).Acquire {
		claim.lastSent = now.Add(acquireTimeoutFactor * job.CallTimeout)
	}
	return claim
}

// own notes a claim that this observer is about to make, so is in no doubt of.
func (m *Memory) own(claim plugins.Claim) {
	m.claims[claim] = &claimMemory{phase: domain.Claimed, neverGranted: true}
}

// missed notes a candidate that was not to be had, so that one which is
// offered for ever neither starves the rest nor is asked for all the time.
func (m *Memory) missed(candidate plugins.Candidate, err error, now time.Time) {
	if m.misses == nil {
		m.misses = map[string]miss{}
	}
	past := m.misses[failureKey(candidate)]
	past.failure = domain.FailureOf(err)
	past.failed(retries, now)
	m.misses[failureKey(candidate)] = past
	m.freshAfter = now
}

// preference is what the misses say of the candidates.
func (m *Memory) preference(now time.Time) Preference {
	prefer := Preference{Failed: map[string]int{}, Resting: map[string]*domain.Failure{}}
	for key, miss := range m.misses {
		prefer.Failed[key] = miss.failures
		if miss.next.After(now) {
			prefer.Resting[key] = miss.failure
		}
	}
	return prefer
}

func (m *Memory) awaitsRelease(job Job) bool {
	return m.awaitedReleases > 0 && len(job.Releases()) >= m.awaitedReleases
}

func (m *Memory) lookAgain(now time.Time) { m.look, m.freshAfter = pace{}, now }

// unanswered notes a call that failed, if the cloud may act on it all the same.
func (c *claimMemory) unanswered(err error, doubt domain.Doubt, now time.Time) {
	if !plugins.InDoubt(err) {
		return
	}
	c.doubt = c.doubt.Or(doubt)
	c.lastSent = later(c.lastSent, now)
}

func (c *claimMemory) mayStartAgain(job Job) bool {
	if job.Foreground != nil {
		return c.failedStarts < job.Foreground.StartTries
	}
	return c.call.tries < startTries
}

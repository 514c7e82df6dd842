package teardown

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// FileLedger is the [attempt.Ledger] of one machine, kept in the client's files.
//
// It saves each attempt as a [Claim], for as long as that may hold an instance. The
// phase is not saved, since a later command never carries on with an attempt: it can
// only release it. A failure to save stops a request for an instance, but never a
// release, because the file as it was still names every claim.
type FileLedger struct {
	// boot is nil if the ledger's attempts are only to be released.
	boot func(context.Context, domain.Attempt) (attempt.Boot, error)
	// file is nil for a claim that was found in a listing, as it will be again.
	file   *ResourceFile
	policy attempt.Policy

	mu     sync.Mutex
	job    attempt.Job
	claims map[plugins.Claim]Claim
	// unswept are the claims that the driver is to sweep, even with no request unanswered.
	unswept map[plugins.Claim]bool
}

// Job implements attempt.Ledger.
func (l *FileLedger) Job(context.Context, domain.MachineKey) (attempt.Job, error) {
	return l.Snapshot(), nil
}

// Snapshot returns the machine and its attempts as they are now.
func (l *FileLedger) Snapshot() attempt.Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.snapshot()
}

func (l *FileLedger) snapshot() attempt.Job {
	job := l.job
	job.Attempts = slices.Clone(job.Attempts)
	job.Foreground = &attempt.Foreground{Policy: l.policy, Sent: map[plugins.Claim]attempt.Sent{}, SetRequests: l.setRequests}
	for i, a := range job.Attempts {
		claim := l.claims[a.Claim]
		job.Attempts[i].Doubt.Acquire = claim.Unanswered > 0 || l.unswept[a.Claim]
		job.Foreground.Sent[a.Claim] = claim.sent()
	}
	return job
}

// Record implements attempt.Ledger.
func (l *FileLedger) Record(_ context.Context, event domain.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	after, err := l.snapshot().After(event, time.Now())
	if err != nil {
		return err
	}
	l.job.Provisioning = after
	l.unswept[event.Claim] = l.unswept[event.Claim] || event.Doubt.Acquire
	claim := l.claims[event.Claim]
	switch event.Kind {
	case domain.EventClaimed:
		claim = Claim{Cloud: after.Machine.Cloud, Claim: event.Claim, Machine: event.Machine, Candidate: event.Candidate, Unused: true}
	case domain.EventAcquired, domain.EventFound:
		claim = claim.Holding(event.Instance)
	case domain.EventSpared:
		claim.Keep = true
	case domain.EventSettled:
		claim.Unanswered, l.unswept[event.Claim] = 0, false
	case domain.EventMissed, domain.EventReleased:
	default:
		return nil
	}
	if err := l.save(claim); event.Kind == domain.EventClaimed || event.Kind == domain.EventAcquired {
		return err
	}
	return nil
}

func (l *FileLedger) setRequests(id plugins.Claim, requests attempt.Requests) error {
	return l.change(id, func(c *Claim) { c.Unanswered, c.DoubtUntil = requests.Count, requests.Until })
}

// SetSeeded records that a claim's instance is about to be sent the cluster's keys.
func (l *FileLedger) SetSeeded(id plugins.Claim) error {
	return l.change(id, func(c *Claim) { c.Seeded, c.Unused = true, false })
}

func (l *FileLedger) change(id plugins.Claim, edit func(*Claim)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	claim := l.claims[id]
	edit(&claim)
	return l.save(claim)
}

// save writes a claim to the file, or takes it out once it is known to hold nothing.
func (l *FileLedger) save(claim Claim) error {
	l.claims[claim.Claim] = claim
	if l.file == nil {
		return nil
	}
	mayHold := slices.ContainsFunc(l.snapshot().Attempts, func(a domain.Attempt) bool {
		return a.Claim == claim.Claim && (a.Phase.Open() || attempt.BeingReleased(a))
	})
	if err := l.file.saveClaim(claim, mayHold || claim.Keep); err != nil {
		// Unlike a cloud's failure, this is not worth waiting out.
		return plugins.Errorf(plugins.Invalid, "saving the claim: %w", err)
	}
	return nil
}

// SetBootFailed records that an attempt's instance will never run its agent.
// The driver then fails the attempt.
func (l *FileLedger) SetBootFailed(id plugins.Claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, a := range l.job.Attempts {
		if a.Claim == id {
			l.job.Attempts[i].Instance.State = plugins.StateFailed
		}
	}
}

// Claim returns what is known of a claim, even one that has ended.
func (l *FileLedger) Claim(id plugins.Claim) Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claims[id]
}

// Usage implements attempt.Ledger. A first machine has no others to be spread away from.
func (l *FileLedger) Usage(context.Context, domain.Machine) (attempt.Usage, error) {
	return attempt.Usage{}, nil
}

// Reserved implements attempt.Ledger. A node stays reserved while an earlier attempt's
// start can land on it: it would boot with that attempt's secret, and fail the install.
func (l *FileLedger) Reserved(_ context.Context, _ domain.CloudName, node plugins.InstanceID) (bool, error) {
	return slices.ContainsFunc(l.Snapshot().Attempts, func(a domain.Attempt) bool {
		return a.Node() == node && (a.Reserves() || attempt.BeingReleased(a))
	}), nil
}

// Boot implements attempt.Ledger.
func (l *FileLedger) Boot(ctx context.Context, of domain.Attempt) (attempt.Boot, error) {
	return l.boot(ctx, of)
}

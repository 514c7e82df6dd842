package teardown

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

// parallelCalls keeps a large cluster from flooding its cloud.
const parallelCalls = 16

// Progress is told what is happening to a subject, such as a machine. It is
// called from several goroutines, and often with nothing new.
type Progress interface {
	Set(subject, state string)
	Done(subject, state string)
}

// Releaser gives back what claims hold.
type Releaser struct {
	// Resources say whose the claims are, and at which generation.
	Resources Resources
	// File, if set, is kept up to date with what becomes of the claims that it has.
	File      *ResourceFile
	Providers Providers
	Progress  Progress
	// APIAddresses, as host:port, tell which of the listed instances are controllers.
	APIAddresses []string
	// IgnoreLocks lets Kill release instances that bear a lock.
	IgnoreLocks bool
}

// Outcome is what became of one claim.
type Outcome struct {
	// Claim has Keep set if the instance was left running, as an operator had asked.
	Claim Claim
	// Err says why the claim may still hold an instance.
	Err error
}

// Release gives back all that the claims hold, in parallel. One claim's
// failure does not stop the others.
func (r Releaser) Release(ctx context.Context, claims []Claim) []Outcome {
	outcomes := make([]Outcome, len(claims))
	slots := make(chan struct{}, parallelCalls)
	var releases sync.WaitGroup
	for i, claim := range claims {
		releases.Go(func() { outcomes[i] = r.release(ctx, claim, slots) })
	}
	releases.Wait()
	return outcomes
}

// Failure returns one line on the claims that may still hold an instance, or nil.
func Failure(outcomes []Outcome) error {
	const shown = 3
	var faults []string
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", outcome.Claim.Node(), outcome.Err))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - shown; more > 0 {
		faults = append(faults[:shown], fmt.Sprintf("and %d more", more))
	}
	return errors.Errorf("cannot release %s", strings.Join(faults, "; "))
}

// release drives one claim until it is known to hold nothing.
func (r Releaser) release(ctx context.Context, claim Claim, slots chan struct{}) Outcome {
	if claim.Keep {
		return Outcome{Claim: claim}
	}
	d := r.newDriver(attempt.Job{Provisioning: domain.Provisioning{Key: claim.Machine, Attempts: []domain.Attempt{claim.releasing()}}}, slots)
	d.Ledger.claims[claim.Claim] = claim
	if r.File != nil && r.File.has(claim) {
		d.Ledger.file = r.File
	}
	var err error
	for err == nil && len(d.Ledger.Snapshot().Releases()) > 0 {
		_, err = d.Step(ctx)
	}
	return Outcome{Claim: d.Ledger.Claim(claim.Claim), Err: err}
}

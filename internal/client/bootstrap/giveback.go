package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/teardown"
)

const defaultReleasePatience = 20 * time.Second

// givingBack releases the nodes of failed attempts. One that is slow to go, as
// when its power cannot be switched, does not hold up the next attempt: its
// release goes on meanwhile, and its claim stays in the book until that ends.
type givingBack struct {
	*FirstMachine
	past    *history
	pending []*pendingRelease
}

type pendingRelease struct {
	teardown.Progress
	claim teardown.Claim
	// hushed leaves the machine's line of progress to a later attempt.
	hushed atomic.Bool
	stop   context.CancelCauseFunc
	// ended closes once outcome is set.
	ended   chan struct{}
	outcome teardown.Outcome
}

func (r *pendingRelease) Set(subject, state string) {
	if !r.hushed.Load() {
		r.Progress.Set(subject, state)
	}
}

// begin releases what a claim holds, and waits a while for that.
func (g *givingBack) begin(ctx context.Context, claim teardown.Claim) error {
	r := &pendingRelease{Progress: g.Progress, claim: claim, ended: make(chan struct{})}
	releaser := g.releaser()
	releaser.Progress = r
	ctx, r.stop = context.WithCancelCause(ctx)
	g.pending = append(g.pending, r)
	go func() {
		defer close(r.ended)
		r.outcome = releaser.Release(ctx, []teardown.Claim{claim})[0]
	}()
	select {
	case <-r.ended:
		return g.settle(r)
	case <-time.After(cmp.Or(g.ReleasePatience, defaultReleasePatience)):
		r.hushed.Store(true)
		return nil
	}
}

// awaitOne returns once the oldest release has ended.
func (g *givingBack) awaitOne() error {
	r := g.pending[0]
	r.hushed.Store(false)
	<-r.ended
	return g.settle(r)
}

// settle takes in a release that has ended.
func (g *givingBack) settle(r *pendingRelease) error {
	r.stop(nil)
	g.pending = slices.DeleteFunc(g.pending, func(other *pendingRelease) bool { return other == r })
	if err := teardown.Failure([]teardown.Outcome{r.outcome}); err != nil {
		return err
	}
	if r.outcome.Unanswered && !r.claim.Candidate.Create {
		g.past.barred = append(g.past.barred, identity(r.claim.Candidate))
	}
	g.Book.Drop(r.claim.Claim)
	return g.Book.Save()
}

// nodes names the existing nodes that are still being released.
func (g *givingBack) nodes() (names []string) {
	for _, r := range g.pending {
		if !r.claim.Candidate.Create {
			names = append(names, identity(r.claim.Candidate))
		}
	}
	return names
}

// end stops the releases that are left. If the machine is running, nothing will
// take them up again soon, so each is reported.
func (g *givingBack) end(running bool) {
	for _, r := range slices.Clone(g.pending) {
		r.stop(errors.New("muster stopped waiting"))
		<-r.ended
		if err := g.settle(r); err != nil && running {
			g.Progress.Done("warning", fmt.Sprintf(
				`%v; if it stays so, release it in the cloud yourself. "muster doctor" reports it, and destroy-controller tries again`, err))
		}
	}
}

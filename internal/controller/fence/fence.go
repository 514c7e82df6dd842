// Package fence stops a controller from taking changes once its cluster has been
// recovered or restored elsewhere, since those changes would be lost.
//
// Each controller decides for itself, and keeps what it knows in a file. It learns
// of a newer generation from the cloud's marks, from a caller, from a redirect, or
// from another controller, and then tells the others.
//
// A new generation starts only while the old one seems to have no quorum. So a
// controller that has just started, or been frozen or without a leader, looks for
// one before it takes a change. The look is bounded, and a failed one counts: a cloud
// that is down delays the first changes after an outage, and refuses none.
package fence

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/juju/clock"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Config is what a fence needs.
type Config struct {
	Agent   *agentconfig.Live
	Replica *replica.Replica
	Clock   clock.Clock
	Logger  *slog.Logger
}

// Fence guards one replica.
type Fence struct {
	config Config
	// own is the replica's generation.
	own uint64
	// suspicion is rung when a look is due.
	suspicion notify.Bell
	// cleared is the number of the last gap that a finished look has followed.
	cleared notify.Value[int]

	mu    sync.Mutex
	touch touch
	// rumour is the newest generation that a caller has spoken of, which counted as
	// gap number rumourGap. No other controller can vouch for that one.
	rumour    uint64
	rumourGap int
	// disproved are the witnesses that have gone, of which others may still tell.
	disproved map[domain.Witness]bool
}

// New returns a fence, which needs Run.
func New(config Config) (*Fence, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	self, err := config.Agent.Get().Identity()
	return &Fence{config: config, own: self.Generation, suspicion: notify.NewBell(), disproved: map[domain.Witness]bool{}}, err
}

// Run looks after each gap, and tells the other controllers what it knows, until ctx ends.
func (f *Fence) Run(ctx context.Context) error {
	defer peer.Serve(f.config.Replica.Peers(), exchangeMethod, f.answer)()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.keepObserving(ctx) })
	group.Go(func() error { return f.keepLooking(ctx) })
	group.Go(func() error { return f.keepTelling(ctx) })
	group.Go(func() error { return f.keepCheckingWitness(ctx) })
	return group.Wait()
}

// Known returns what is known of a newer generation, which is zero if nothing is,
// and a channel that closes when that may have changed.
func (f *Fence) Known() (domain.Supersession, <-chan struct{}) {
	known, changed := f.config.Agent.Superseded(f.own)
	return known.Supersession, changed
}

// Notice tells people why changes are refused and what to do, or is "" if they are not.
func (f *Fence) Notice() string {
	known, _ := f.Known()
	if known.Generation == 0 {
		return ""
	}
	return known.Explain(f.own) + "; " + known.Remedy()
}

// Check refuses a change if the cluster has been superseded. After a gap it first
// waits for the look that follows.
func (f *Fence) Check(ctx context.Context) error {
	gap, _ := f.observe()
	var giveUp <-chan time.Time
	for {
		_, learned := f.Known()
		cleared, looked := f.cleared.Get()
		if notice := f.Notice(); notice != "" {
			return domain.Conflictf("%s", notice)
		}
		if cleared >= gap {
			return nil
		}
		if giveUp == nil {
			giveUp = f.config.Clock.After(peerTimeout + cloudTimeout)
		}
		select {
		case <-learned:
		case <-looked:
		case <-giveUp:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Generation returns the replica's own.
func (f *Fence) Generation() uint64 { return f.own }

// Suspect has the clouds asked, once, about a generation that a caller speaks of.
func (f *Fence) Suspect(generation uint64) {
	if generation <= f.own {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if generation > f.rumour {
		f.touch.gaps++
		f.rumour, f.rumourGap = generation, f.touch.gaps
		f.suspicion.Ring()
	}
}

// Heard takes note of a generation that is known to have started.
func (f *Fence) Heard(generation uint64) { f.learn(domain.Supersession{Generation: generation}) }

func (f *Fence) learn(sign domain.Supersession) {
	if sign.Generation <= f.own {
		return
	}
	f.mu.Lock()
	disproved := f.disproved[sign.Witness]
	f.mu.Unlock()
	if disproved {
		return
	}
	if err := f.config.Agent.NoteSuperseded(sign); err != nil {
		f.config.Logger.Error("could not save the news of a newer generation", "error", err)
	}
}

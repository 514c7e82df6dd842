// Package fence stops a controller from taking changes once its cluster has been
// recovered or restored elsewhere, since those changes would be lost.
//
// Each controller decides for itself, and keeps what it knows in a file. It learns
// of a newer generation from the cloud's marks, from a caller, from a redirect, or
// from another controller, and then notifies the others.
//
// A new generation starts only while the old one seems to have no quorum. So after a
// gap (a start, or a long time frozen or without a leader) a controller checks for
// one before it takes a change. The check has a time limit, and counts even if it fails:
// a cloud that is down delays the first changes after an outage, and refuses none.
package fence

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Config is what a fence needs.
type Config struct {
	// Agent holds, outside raft, what is known of a newer generation.
	Agent *agentconfig.Live
	// Replica is the one to guard.
	Replica *replica.Replica
	// Clock times the gaps, and the checks that follow them.
	Clock clock.Clock
	// Logger reports a newer generation, and checks that failed.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Fence guards one replica.
type Fence struct {
	config Config
	// own is the replica's generation.
	own uint64
	// checkDue is rung when a gap needs its check.
	checkDue notify.Signal
	// cleared is the number of the last gap that a finished check has followed.
	cleared notify.Value[int]

	mu      sync.Mutex
	contact leaderContact
	// suspected is the newest generation that a caller says it has seen. That counted as
	// gap number suspectedGap, which no other controller can vouch for.
	suspected    uint64
	suspectedGap int
	// disproved are the witnesses (instances that a restore took) that have been
	// released since. Other controllers may still report them.
	disproved map[domain.Witness]bool
}

// New returns a fence, which needs Run.
func New(config Config) (*Fence, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	self, err := config.Agent.Get().Identity()
	return &Fence{config: config, own: self.Generation, checkDue: notify.NewSignal(), disproved: map[domain.Witness]bool{}}, err
}

// Run checks after each gap, and notifies the other controllers of what it knows, until ctx ends.
func (f *Fence) Run(ctx context.Context) error {
	defer peer.Serve(f.config.Replica.Peers(), exchangeMethod, f.answer)()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.keepObserving(ctx) })
	group.Go(func() error { return f.checkAfterGaps(ctx) })
	group.Go(func() error { return f.keepNotifyingPeers(ctx) })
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
// waits for the check that follows.
func (f *Fence) Check(ctx context.Context) error {
	gap, _ := f.observe()
	var giveUp <-chan time.Time
	for {
		_, learned := f.Known()
		cleared, checked := f.cleared.Get()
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
		case <-checked:
		case <-giveUp:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Generation returns the replica's own.
func (f *Fence) Generation() uint64 { return f.own }

// Suspect has the clouds asked, once, about a generation that a caller says it has seen.
func (f *Fence) Suspect(generation uint64) {
	if generation <= f.own {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if generation > f.suspected {
		f.contact.gaps++
		f.suspected, f.suspectedGap = generation, f.contact.gaps
		f.checkDue.Notify()
	}
}

// Heard records a generation that is known to have started.
func (f *Fence) Heard(generation uint64) { f.learn(domain.Supersession{Generation: generation}) }

func (f *Fence) learn(evidence domain.Supersession) {
	if evidence.Generation <= f.own {
		return
	}
	f.mu.Lock()
	disproved := f.disproved[evidence.Witness]
	f.mu.Unlock()
	if disproved {
		return
	}
	if err := f.config.Agent.NoteSuperseded(evidence); err != nil {
		f.config.Logger.Error("could not record that a newer generation exists", "error", err)
	}
}

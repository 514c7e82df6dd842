package fence

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
)

// leaderContact counts the gaps in which a controller was not seen to have a leader, and
// that were long enough for its cluster to be taken for dead. The first is the
// time before it started.
type leaderContact struct {
	last time.Time
	gaps int
}

// observed returns the count after a reading of the replica. A gap is counted again
// at each reading until it ends, so that only a check that begins later can clear it.
func (c leaderContact) observed(now time.Time, hasLeader bool, longest time.Duration) leaderContact {
	// The monotonic clock stands still while a machine is suspended.
	if away := max(now.Sub(c.last), now.Round(0).Sub(c.last)); away > longest {
		c.gaps++
	}
	if hasLeader {
		c.last = now
	}
	return c
}

// observe returns the number of the latest gap. Callers do not leave this to
// keepObserving, which may be the last to run when a frozen process wakes.
func (f *Fence) observe() (gap int, hasLeader bool) {
	leader, _ := f.config.Replica.Leader()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contact = f.contact.observed(f.config.Clock.Now(), leader != "", f.config.Replica.Patience())
	if cleared, _ := f.cleared.Get(); cleared < f.contact.gaps && leader != "" {
		f.checkDue.Notify()
	}
	return f.contact.gaps, leader != ""
}

func (f *Fence) keepObserving(ctx context.Context) error {
	for {
		_, changed := f.config.Replica.Leader()
		f.observe()
		if err := loop.Pause(ctx, f.config.Clock, f.config.Replica.Patience()/4, changed); err != nil {
			return err
		}
	}
}

// checkAfterGaps checks for a newer generation after each gap. Without a leader no
// change is taken, and the gap is not over.
func (f *Fence) checkAfterGaps(ctx context.Context) error {
	for {
		select {
		case <-f.checkDue:
		case <-ctx.Done():
			return ctx.Err()
		}
		gap, hasLeader := f.observe()
		cleared, _ := f.cleared.Get()
		if cleared >= gap || !hasLeader {
			continue
		}
		f.mu.Lock()
		suspected := f.suspectedGap > cleared
		f.mu.Unlock()
		if known, _ := f.Known(); !known.Final() {
			if vouched := f.askControllers(ctx); !vouched || suspected {
				f.askClouds(ctx)
			}
		}
		if ctx.Err() == nil {
			f.cleared.Set(gap)
		}
	}
}

package fence

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
)

// touch counts the gaps in which a controller was not seen to have a leader, and
// that were long enough for its cluster to be taken for dead. The first is the
// time before it started.
type touch struct {
	last time.Time
	gaps int
}

// observed returns the count after a look at the replica. A gap is counted again
// at each look until it ends, so that only a search that begins later can clear it.
func (t touch) observed(now time.Time, hasLeader bool, longest time.Duration) touch {
	// The monotonic clock stands still while a machine is suspended.
	if away := max(now.Sub(t.last), now.Round(0).Sub(t.last)); away > longest {
		t.gaps++
	}
	if hasLeader {
		t.last = now
	}
	return t
}

// observe returns the number of the latest gap. Callers do not leave this to
// keepObserving, which may be the last to run when a frozen process wakes.
func (f *Fence) observe() (gap int, hasLeader bool) {
	leader, _ := f.config.Replica.Leader()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touch = f.touch.observed(f.config.Clock.Now(), leader != "", f.config.Replica.Patience())
	if cleared, _ := f.cleared.Get(); cleared < f.touch.gaps && leader != "" {
		f.suspicion.Ring()
	}
	return f.touch.gaps, leader != ""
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

// keepLooking looks for a newer generation after each gap. Without a leader no
// change is taken, and the gap is not over.
func (f *Fence) keepLooking(ctx context.Context) error {
	for {
		select {
		case <-f.suspicion:
		case <-ctx.Done():
			return ctx.Err()
		}
		gap, hasLeader := f.observe()
		cleared, _ := f.cleared.Get()
		if cleared >= gap || !hasLeader {
			continue
		}
		f.mu.Lock()
		rumoured := f.rumourGap > cleared
		f.mu.Unlock()
		if known, _ := f.Known(); !known.Final() && (!f.askControllers(ctx) || rumoured) {
			f.askClouds(ctx)
		}
		if ctx.Err() == nil {
			f.cleared.Set(gap)
		}
	}
}

package bootstrap

import (
	"context"
	"fmt"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

// LateReleases keeps a first machine safe from the releases of earlier
// controllers. Nobody has a record of those, and one that lands late wipes its
// node, whoever holds it by then. The zero value waits for nothing.
type LateReleases struct {
	// Until is when the releases that have been sent can no longer land. No
	// existing node is taken before then.
	Until time.Time
	// Window is the longest time from a controller's check that a node is its own to
	// the landing of its release. A controller that is cut off may still send one, so
	// a node gets no payload until it has been muster's for this long.
	Window time.Duration
}

// outlastLateReleases returns once no late release can reach the claim's node,
// or a nodeFault if one has.
func (b *boot) outlastLateReleases(ctx context.Context) error {
	if b.Late.Window == 0 || b.claim.Candidate.Create {
		return nil
	}
	until := b.acquired.Add(b.Late.Window)
	err := b.watching(ctx, func(ctx context.Context) error {
		if left, state := time.Until(until), attempt.LateReleaseWait(until); left > 0 {
			b.report(state)
			if loop.Pause(ctx, clock.WallClock, left, nil) != nil {
				return fmt.Errorf("%w while %s", context.Cause(ctx), state)
			}
		}
		return nil
	})
	if err == nil {
		_, err = b.look(ctx, b.retrying)
	}
	return err
}

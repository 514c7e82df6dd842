package bootstrap

import (
	"context"
	"fmt"
	"time"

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

// waitOutLateReleases returns once no late release can land any more.
func waitOutLateReleases(ctx context.Context, until time.Time, report func(state string)) error {
	left := time.Until(until)
	if left <= 0 {
		return nil
	}
	state := attempt.LateReleaseWait(until)
	report(state)
	select {
	case <-time.After(left):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w while %s", context.Cause(ctx), state)
	}
}

// outlastLateReleases returns once no late release can reach the claim's node,
// or a nodeFault if one has.
func (b *boot) outlastLateReleases(ctx context.Context) error {
	if b.Late.Window == 0 || b.claim.Candidate.Create {
		return nil
	}
	err := b.watching(ctx, func(ctx context.Context) error {
		return waitOutLateReleases(ctx, b.acquired.Add(b.Late.Window), b.report)
	})
	if err == nil {
		_, err = b.look(ctx, b.retrying)
	}
	return err
}

// Package backoff spaces out the repeats of something that keeps failing, or that
// has yet to give the awaited answer.
package backoff

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/juju/clock"
	"github.com/juju/retry"
)

// Policy is a series of delays that starts at First, and grows up to Limit.
type Policy struct {
	First, Limit time.Duration
	// Factor is what each delay is multiplied by to give the next. Zero means 2.
	Factor float64
}

// Delay returns the delay that follows so many earlier ones. It is for code that
// counts failures itself, and decides when to act without waiting.
func (p Policy) Delay(earlier int) time.Duration {
	return retry.ExpBackoff(p.First, p.Limit, cmp.Or(p.Factor, 2), false)(0, earlier)
}

// Jitter returns a random delay of between half and one and a half times the given
// one, so that agents which fail at the same instant do not all retry together.
func Jitter(delay time.Duration) time.Duration { return delay/2 + rand.N(delay) }

// Start returns a Backoff for one loop.
func (p Policy) Start(clk clock.Clock) *Backoff { return &Backoff{policy: p, clock: clk} }

// Backoff is a loop's place in a Policy. It is not safe for concurrent use.
type Backoff struct {
	policy  Policy
	clock   clock.Clock
	earlier int
}

// Next returns the next delay, for a loop that adds jitter or that something may
// wake early: loop.Pause(ctx, clock, b.Next(), wake).
func (b *Backoff) Next() time.Duration {
	b.earlier++
	return b.policy.Delay(b.earlier - 1)
}

// Reset goes back to the first delay.
func (b *Backoff) Reset() { b.earlier = 0 }

// Wait waits for the next delay. If the context has ended, it returns the cause.
func (b *Backoff) Wait(ctx context.Context) error {
	timer := b.clock.NewTimer(b.Next())
	defer timer.Stop()
	select {
	case <-timer.Chan():
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

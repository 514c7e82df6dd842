package backoff

import (
	"context"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"
)

var policy = Policy{First: time.Second, Limit: 5 * time.Second}

func TestDelaysDoubleUpToTheLimit(t *testing.T) {
	pauses := policy.Start(nil)
	for range 2 {
		for _, want := range []time.Duration{1, 2, 4, 5, 5} {
			if got := pauses.Next(); got != want*time.Second {
				t.Errorf("got %s; want %s", got, want*time.Second)
			}
		}
		pauses.Reset()
	}
	if got := policy.Delay(1 << 30); got != policy.Limit {
		t.Errorf("after very many failures the delay is %s", got)
	}
}

func TestAFactorReplacesDoubling(t *testing.T) {
	gentle := Policy{First: 4 * time.Second, Limit: time.Minute, Factor: 1.25}
	if got := gentle.Delay(1); got != 5*time.Second {
		t.Errorf("got %s; want 5s", got)
	}
}

func TestJitterStaysWithinHalfOfTheDelay(t *testing.T) {
	for range 1000 {
		if got := Jitter(time.Second); got < time.Second/2 || got >= 3*time.Second/2 {
			t.Fatalf("got %s", got)
		}
	}
}

func TestWaitEndsWithTheContextsCause(t *testing.T) {
	const cause = errors.ConstError("the operator gave up")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if err := policy.Start(testclock.NewClock(time.Time{})).Wait(ctx); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

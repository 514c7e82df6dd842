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

func TestWaitEndsWithTheContextsCause(t *testing.T) {
	const cause = errors.ConstError("the operator gave up")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if err := policy.Start(testclock.NewClock(time.Time{})).Wait(ctx); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

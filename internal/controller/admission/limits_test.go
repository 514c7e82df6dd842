package admission

import (
	stderrors "errors"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"
)

func TestJoinsBeyondTheBurstWaitOrAreRefused(t *testing.T) {
	const burst, interval = 2, 2 * time.Second
	var limiter JoinLimiter
	clk := testclock.NewClock(time.Now())
	join := func() error { return limiter.Wait(t.Context(), clk, burst, interval) }
	for range burst {
		if err := join(); err != nil {
			t.Fatal(err)
		}
	}
	waited := make(chan error)
	go func() { waited <- join() }()
	if err := clk.WaitAdvance(0, time.Minute, 1); err != nil {
		t.Fatal(err)
	}
	// The second refusal shows that the first used up no turn.
	for range 2 {
		err := join()
		if refusal, _ := stderrors.AsType[*TooManyJoinsError](err); !errors.Is(err, errors.QuotaLimitExceeded) || refusal.RetrySeconds != 4 {
			t.Errorf("got %v; want to be told to retry in 4s", err)
		}
	}
	clk.Advance(interval)
	if err := <-waited; err != nil {
		t.Error(err)
	}
}

func TestTheJoinLimitFollowsTheConfig(t *testing.T) {
	var limiter JoinLimiter
	now := time.Now()
	for i, step := range []struct {
		burst int
		want  bool
	}{{1, true}, {1, false}, {0, true}, {0, true}, {2, true}, {2, true}, {2, false}} {
		if _, reserved := limiter.reserve(now, step.burst, time.Hour); reserved != step.want {
			t.Errorf("join %d, with a burst of %d: reserved is %t", i, step.burst, reserved)
		}
	}
}

func TestADownloadIsRefusedUntilAnotherEnds(t *testing.T) {
	limiter := NewDownloadLimiter()
	var end func()
	var err error
	for range maxDownloads {
		if end, err = limiter.Begin(); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := limiter.Begin(); !errors.Is(err, errors.QuotaLimitExceeded) {
		t.Errorf("one too many: got %v", err)
	}
	end()
	if _, err := limiter.Begin(); err != nil {
		t.Errorf("after one ended: got %v", err)
	}
}

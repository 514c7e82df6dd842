package rebooter

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

func TestOnlyAStandingOrderForThisBootIsCarriedOutBetweenHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var assignment notify.Value[*musterv1.AttachResponse]
		var attached notify.Value[bool]
		lock, reboots := make(unithost.Lock, 1), make(chan struct{}, 1)
		w, err := New(Config{
			Assignment: assignment.Get, Attached: attached.Get, Boot: "now", Lock: lock, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
			ReportFailure: reportsTo(nil),
			Reboot: func(context.Context) error {
				reboots <- struct{}{}
				return agentconfig.ErrRestart
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer w.Kill()
		order := func(boot string) {
			assignment.Set(&musterv1.AttachResponse{Life: musterv1.Life_LIFE_ALIVE, RebootFrom: boot})
		}
		staysUp := func(when string) {
			t.Helper()
			if synctest.Wait(); len(reboots) > 0 {
				t.Fatalf("it rebooted %s", when)
			}
		}
		attached.Set(true)
		order("earlier")
		staysUp("for an order that it had carried out")
		lock <- struct{}{}
		order("now")
		staysUp("during a hook")
		order("")
		lock.Release()
		staysUp("after the order was withdrawn")
		attached.Set(false)
		order("now")
		staysUp("with no controller to withdraw the order")
		attached.Set(true)
		if err := w.Wait(); !errors.Is(err, agentconfig.ErrRestart) || len(lock) != 1 {
			t.Fatalf("it ended with %v, and %d holding the lock", err, len(lock))
		}
	})
}

func reportsTo(reason *string) func(context.Context, *musterv1.ReportRebootFailureRequest) (*musterv1.ReportRebootFailureResponse, error) {
	return func(_ context.Context, request *musterv1.ReportRebootFailureRequest) (*musterv1.ReportRebootFailureResponse, error) {
		*reason = request.GetReason()
		return &musterv1.ReportRebootFailureResponse{}, nil
	}
}

func TestAHostThatStaysUpIsReportedAndRunsHooksAgain(t *testing.T) {
	for want, refusal := range map[string]error{"inhibited": errors.New("inhibited"), "the machine has not rebooted within 10m0s of the request": nil} {
		synctest.Test(t, func(t *testing.T) {
			lock, reason := make(unithost.Lock, 1), ""
			w, err := New(Config{
				Assignment: func() (*musterv1.AttachResponse, <-chan struct{}) {
					return &musterv1.AttachResponse{Life: musterv1.Life_LIFE_ALIVE, RebootFrom: "now"}, nil
				},
				Attached: func() (bool, <-chan struct{}) { return true, nil },
				Reboot:   func(context.Context) error { return refusal },
				Boot:     "now", Lock: lock, ReportFailure: reportsTo(&reason), Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
			})
			if err != nil {
				t.Fatal(err)
			}
			if err := w.Wait(); err == nil || reason != want || len(lock) != 0 {
				t.Fatalf("it ended with %v, having reported %q, and with %d holding the lock", err, reason, len(lock))
			}
		})
	}
}

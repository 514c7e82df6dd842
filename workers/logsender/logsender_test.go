package logsender

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/machine/logging"
)

// flakyAPI fails its first three calls.
type flakyAPI struct {
	calls    int
	messages []string
}

func (f *flakyAPI) SendLogs(_ context.Context, request *musterv1.SendLogsRequest) (*musterv1.SendLogsResponse, error) {
	if f.calls++; f.calls <= 3 {
		return nil, errors.New("no controller")
	}
	for _, record := range request.GetRecords() {
		f.messages = append(f.messages, record.GetMessage())
	}
	return &musterv1.SendLogsResponse{}, nil
}

func TestItRetriesAndThenFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs, api := logging.New(io.Discard), &flakyAPI{}
		if err := logs.Configure("TRACE"); err != nil {
			t.Fatal(err)
		}
		logs.For("test").Info("one")
		logs.For("test").Info("two")
		w, err := New(Config{
			API: api, Outbox: logs.Outbox(), Clock: clock.WallClock, Logger: logs.For("log-sender"),
			Assignment: func() (*musterv1.AttachResponse, <-chan struct{}) { return &musterv1.AttachResponse{}, nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		// The bubble's clock jumps.
		time.Sleep(time.Hour)
		if err := worker.Stop(w); err != nil {
			t.Fatal(err)
		}
		// Three failures, the batch, and the one complaint.
		if api.calls != 5 || len(api.messages) != 3 || api.messages[0] != "one" || api.messages[1] != "two" {
			t.Errorf("%d calls delivered %q", api.calls, api.messages)
		}
	})
}

package agent

import (
	"context"
	stderrors "errors"
	"log/slog"
	"testing"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"
	dto "github.com/prometheus/client_model/go"

	"github.com/muster-ha/muster/internal/controller/metrics"
)

func TestOnlyRealFailuresAreCounted(t *testing.T) {
	counters := metrics.ForWorker(t.Name())
	read := func() [2]float64 {
		var starts, failures dto.Metric
		if err := stderrors.Join(counters.Starts.Write(&starts), counters.Failures.Write(&failures)); err != nil {
			t.Fatal(err)
		}
		return [2]float64{starts.GetCounter().GetValue(), failures.GetCounter().GetValue()}
	}
	var startErr error
	m := newFailureLog(nil, clock.WallClock).observe(t.Name(), dependency.Manifold{
		Start: func(context.Context, dependency.Getter) (worker.Worker, error) { return nil, startErr },
	})
	broken := errors.New("broken")
	for _, run := range []struct {
		name             string
		calledOff        bool
		start, end       error
		starts, failures float64
	}{
		{name: "stopped", starts: 1},
		{name: "bounced", end: dependency.ErrBounce, starts: 1},
		{name: "failed", end: broken, starts: 1, failures: 1},
		{name: "called off", calledOff: true, end: errors.New("aborted")},
		{name: "lacked an input", start: dependency.ErrMissing, end: dependency.ErrMissing},
		{name: "failed to start", start: broken, end: broken, failures: 1},
	} {
		before := read()
		if startErr = run.start; !run.calledOff {
			_, _ = m.Start(t.Context(), nil)
		}
		if err := m.Filter(run.end); !errors.Is(err, run.end) {
			t.Errorf("%s: the error became %v", run.name, err)
		}
		if got, want := read(), [2]float64{before[0] + run.starts, before[1] + run.failures}; got != want {
			t.Errorf("%s: starts and failures went from %v to %v; want %v", run.name, before, got, want)
		}
	}
}

func TestTheReportSaysWhyAWorkerKeepsFailing(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var report map[string]any
	starts := 0
	graph := dependency.Manifolds{"listener": {Start: func(ctx context.Context, _ dependency.Getter) (worker.Worker, error) {
		if starts++; starts == 3 {
			report = EngineOf(ctx).Report()
			stop()
		}
		return nil, errors.New("the port is in use")
	}}}
	if err := runEngine(ctx, graph, clock.WallClock, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	entry := report["manifolds"].(map[string]any)["listener"].(map[string]any)
	if entry["last-error"] != "the port is in use" || entry["failure-count"] != 2 || entry["last-failed"] == nil {
		t.Errorf("the report has %v", entry)
	}
}

package agent

import (
	"context"
	stderrors "errors"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"
	dto "github.com/prometheus/client_model/go"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/metrics"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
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
	m := newFailureLog(nil, clock.WallClock, slog.New(slog.DiscardHandler)).observe(t.Name(), dependency.Manifold{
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
		{name: "was not wanted", start: dependency.ErrUninstall, end: dependency.ErrUninstall},
		{name: "asked for an upgrade", end: errors.Trace(agentconfig.ErrUpgrade), starts: 1},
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

// failInTurn runs a worker that does each thing in turn, and returns the stacks that the agent logs.
func failInTurn(t *testing.T, runs ...func() error) (lines []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		graph := dependency.Manifolds{"saver": {Start: func(context.Context, dependency.Getter) (worker.Worker, error) {
			if len(runs) == 0 {
				stop()
				return nil, dependency.ErrMissing
			}
			w, run := &loop.Worker{}, runs[0]
			runs = runs[1:]
			return w, w.Start("saver", func(context.Context) error { return run() })
		}}}
		var log strings.Builder
		if err := runEngine(ctx, graph, clock.WallClock, logging.New(&log).For("engine")); err != nil {
			t.Fatal(err)
		}
		lines = regexp.MustCompile(`level=ERROR msg="a worker failed".*`).FindAllString(log.String(), -1)
	})
	return lines
}

func TestTheLogHasTheStackOfEachDistinctFailureOnce(t *testing.T) {
	full := func() error { return errors.Trace(errors.Annotate(os.ErrPermission, "saving")) }
	odd := func() error { return errors.Errorf("no model %s", "a\n\x1b[2J100%d") }
	lines := failInTurn(t, full, full, odd, full, odd, func() error { panic("out of range") })
	const place = `agent\.TestTheLog\w+\.func\d:\d+`
	want := []string{
		`worker=saver stack="permission denied \| ` + place + `: saving \| ` + place + `"$`,
		`worker=saver stack="` + place + regexp.QuoteMeta(`: no model a\n\x1b[2J100%d"`) + `$`,
		`out of range.*failures_test\.go:\d+`,
	}
	if !slices.EqualFunc(lines, want, func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }) {
		t.Errorf("the log has:\n%s\nwant:\n%s", strings.Join(lines, "\n"), strings.Join(want, "\n"))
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

package agent

import (
	"context"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/controller/metrics"
)

// failureLog adds each worker's failures to the engine's report. The engine
// itself forgets an error as soon as it asks for the next start.
type failureLog struct {
	engine dependency.Reporter
	clock  clock.Clock

	mu       sync.Mutex
	byWorker map[string]failures
}

type failures struct {
	count int
	last  error
	at    time.Time
}

func newFailureLog(engine dependency.Reporter, clk clock.Clock) *failureLog {
	return &failureLog{engine: engine, clock: clk, byWorker: map[string]failures{}}
}

// observe makes a manifold count its worker's starts, and record its failures.
func (l *failureLog) observe(name string, plain dependency.Manifold) dependency.Manifold {
	counters, wrapped := metrics.ForWorker(name), plain
	// The engine calls Start and Filter in turn, never at once. Filter is also
	// told of starts that were called off before they began.
	tried := false
	wrapped.Start = func(ctx context.Context, getter dependency.Getter) (worker.Worker, error) {
		tried = true
		started, err := plain.Start(context.WithValue(ctx, engineKey{}, l), getter)
		if err == nil {
			counters.Starts.Inc()
		}
		return started, err
	}
	wrapped.Filter = func(err error) error {
		if plain.Filter != nil {
			err = plain.Filter(err)
		}
		if tried && isFailure(err) {
			counters.Failures.Inc()
			l.record(name, err)
		}
		tried = false
		return err
	}
	return wrapped
}

func isFailure(err error) bool {
	return err != nil && !errors.Is(err, dependency.ErrMissing) && !errors.Is(err, dependency.ErrBounce) && !errors.Is(err, context.Canceled)
}

func (l *failureLog) record(name string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byWorker[name] = failures{count: l.byWorker[name].count + 1, last: err, at: l.clock.Now()}
}

// Report implements dependency.Reporter.
func (l *failureLog) Report() map[string]any {
	report := l.engine.Report()
	manifolds, _ := report[dependency.KeyManifolds].(map[string]any)
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, failed := range l.byWorker {
		if entry, listed := manifolds[name].(map[string]any); listed {
			entry["failure-count"], entry["last-error"] = failed.count, failed.last.Error()
			// As the engine writes "started".
			entry["last-failed"] = failed.at.UTC().Format(time.DateTime)
		}
	}
	return report
}

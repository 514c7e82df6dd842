package agent

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/controller/metrics"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// rememberedStacks is how many of a worker's latest stacks are not logged again.
const rememberedStacks = 16

// modulePrefix starts the name of every function of muster's in a stack.
const modulePrefix = "github.com/muster-ha/muster/"

// failureLog logs the stack of each new failure of a worker, and adds the failures
// to the engine's report. The engine itself logs only an error's message, and forgets
// the error as soon as it asks for the next start.
type failureLog struct {
	engine dependency.Reporter
	clock  clock.Clock
	logger *slog.Logger

	mu       sync.Mutex
	byWorker map[string]failures
}

type failures struct {
	count int
	last  error
	at    time.Time
	// logged are the latest stacks that have been logged, oldest first.
	logged []string
}

func newFailureLog(engine dependency.Reporter, clk clock.Clock, logger *slog.Logger) *failureLog {
	return &failureLog{engine: engine, clock: clk, logger: logger, byWorker: map[string]failures{}}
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

// isFailure is false for the errors with which a worker only asks for something:
// to wait for an input, to be restarted or uninstalled, or to stop the agent.
func isFailure(err error) bool {
	requests := []error{dependency.ErrMissing, dependency.ErrBounce, dependency.ErrUninstall, context.Canceled}
	isRequest := slices.ContainsFunc(requests, func(request error) bool { return errors.Is(err, request) })
	return err != nil && !isRequest && !agentconfig.EndsAgent(err)
}

func (l *failureLog) record(name string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	failed := l.byWorker[name]
	failed.count, failed.last, failed.at = failed.count+1, err, l.clock.Now()
	if stack := stackOf(err); !slices.Contains(failed.logged, stack) {
		l.logger.Error("a worker failed", "worker", name, "stack", stack)
		failed.logged = append(failed.logged[max(len(failed.logged)+1-rememberedStacks, 0):], stack)
	}
	l.byWorker[name] = failed
}

// stackOf returns an error's stack on one line: the cause, and then each place that
// annotated it. A newline within a message is left for the log to escape.
func stackOf(err error) string {
	frames := []string{errors.ErrorStack(err)}
	// This is ErrorStack frame by frame. For a panic, it adds the goroutine's stack.
	if traced, ok := err.(interface{ StackTrace() []string }); ok {
		frames = traced.StackTrace()
	}
	for i, frame := range frames {
		frames[i] = strings.TrimSuffix(strings.TrimPrefix(frame, modulePrefix), ": ")
	}
	return strings.Join(frames, " | ")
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

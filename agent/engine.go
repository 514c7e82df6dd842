package agent

import (
	"context"
	stderrors "errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

func runEngine(ctx context.Context, graph dependency.Manifolds, clk clock.Clock, logger *slog.Logger) error {
	engine, err := dependency.NewEngine(dependency.EngineConfig{
		IsFatal:    agentconfig.EndsAgent,
		WorstError: func(first, _ error) error { return first },
		// In a failover workers bounce and do not fail, so it never waits for ErrorDelay.
		BounceDelay:      time.Millisecond,
		ErrorDelay:       250 * time.Millisecond,
		BackoffFactor:    1.5,
		BackoffResetTime: time.Minute,
		MaxDelay:         10 * time.Second,
		Clock:            clk,
		Metrics:          dependency.DefaultMetrics(),
		Logger:           engineLogger{logger},
	})
	if err != nil {
		return err
	}
	failures := newFailureLog(engine, clk, logger)
	for name, manifold := range graph {
		graph[name] = failures.observe(name, manifold)
	}
	if err := dependency.Install(engine, graph); err != nil {
		return stderrors.Join(err, worker.Stop(engine))
	}
	defer context.AfterFunc(ctx, engine.Kill)()
	return engine.Wait()
}

type engineKey struct{}

// EngineOf returns the engine that gave a start function its context, or nil.
// The engine cannot be an input, since the graph is made first.
func EngineOf(ctx context.Context) dependency.Reporter {
	engine, _ := ctx.Value(engineKey{}).(dependency.Reporter)
	return engine
}

// engineLogger is the printf-style logger that the engine wants.
type engineLogger struct{ *slog.Logger }

func (l engineLogger) Tracef(string, ...any)             {}
func (l engineLogger) Debugf(format string, args ...any) { l.Debug(fmt.Sprintf(format, args...)) }
func (l engineLogger) Infof(format string, args ...any)  { l.Info(fmt.Sprintf(format, args...)) }
func (l engineLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

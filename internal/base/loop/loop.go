// Package loop turns a function of a context into a worker for the dependency engine,
// and has the pauses and deadlines that such a function is made of.
package loop

import (
	"context"
	"time"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/catacomb"
)

// Worker runs one function. Workers embed it.
type Worker struct {
	catacomb catacomb.Catacomb
}

// Start runs work until it returns. Killing the worker cancels the context.
func (w *Worker) Start(name string, work func(ctx context.Context) error) error {
	return catacomb.Invoke(catacomb.Plan{
		Name: name,
		Site: &w.catacomb,
		Work: func() error {
			ctx, cancel := context.WithCancel(w.catacomb.Context(context.Background()))
			defer cancel()
			err := work(ctx)
			if ctx.Err() != nil {
				// Whatever failed, failed because it was told to stop.
				return nil
			}
			return err
		},
	})
}

// Kill implements worker.Worker.
func (w *Worker) Kill() { w.catacomb.Kill(nil) }

// Wait implements worker.Worker.
func (w *Worker) Wait() error { return w.catacomb.Wait() }

// Pause waits for a time, or until wake yields, or until ctx ends. wake may be nil.
func Pause(ctx context.Context, clk clock.Clock, duration time.Duration, wake <-chan struct{}) error {
	timer := clk.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.Chan():
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Call makes one call of an API method, with a deadline.
func Call[Request, Reply any](ctx context.Context, timeout time.Duration, method func(context.Context, Request) (Reply, error), request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return method(ctx, request)
}

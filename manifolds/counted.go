package manifolds

import (
	"context"
	"errors"

	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/metrics"
)

// counted makes a manifold count its worker's starts and failures.
func counted(name string, plain dependency.Manifold) dependency.Manifold {
	counters, wrapped := metrics.ForWorker(name), plain
	// The engine calls Start and Filter in turn, never at once. Filter is also
	// told of starts that were called off before they began.
	tried := false
	wrapped.Start = func(ctx context.Context, getter dependency.Getter) (worker.Worker, error) {
		tried = true
		started, err := plain.Start(ctx, getter)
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
		}
		tried = false
		return err
	}
	return wrapped
}

func isFailure(err error) bool {
	return err != nil && !errors.Is(err, dependency.ErrMissing) && !errors.Is(err, dependency.ErrBounce) && !errors.Is(err, context.Canceled)
}

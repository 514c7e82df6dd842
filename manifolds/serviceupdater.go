package manifolds

import (
	"context"
	"fmt"

	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/workers/serviceupdater"
)

func startServiceUpdater(_ context.Context, in inputs) (worker.Worker, error) {
	switch {
	case !in.config.hasHostToItself():
		return nil, fmt.Errorf("the agent shares its host: %w", dependency.ErrMissing)
	case in.agent().OnTrial():
		// A release that passes its trial is started afresh.
		return nil, fmt.Errorf("the release is on trial: %w", dependency.ErrMissing)
	}
	return serviceupdater.New()
}

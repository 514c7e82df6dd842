package manifolds

import (
	"context"

	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/workers/serviceupdater"
)

func startServiceUpdater(_ context.Context, in inputs) (worker.Worker, error) {
	switch {
	case !in.config.hasHostToItself():
		return nil, errors.Annotate(dependency.ErrMissing, "the agent shares its host")
	case in.agent().OnTrial():
		// A release that passes its trial is started afresh.
		return nil, errors.Annotate(dependency.ErrMissing, "the release is on trial")
	}
	return serviceupdater.New()
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/containerreaper"
)

func startContainerReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return containerreaper.New(containerreaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

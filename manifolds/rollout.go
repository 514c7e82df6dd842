package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/rollout"
)

func startRollout(_ context.Context, in inputs) (worker.Worker, error) {
	return rollout.New(rollout.Config{
		Leader: in.leader(), Presence: in.presence(), Unreachable: in.replica().Unreachable, Clock: in.clock, Logger: in.logger,
	})
}

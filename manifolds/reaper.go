package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/reaper"
)

func startReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return reaper.New(reaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

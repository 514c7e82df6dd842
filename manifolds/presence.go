package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/presence"
)

func startPresence(_ context.Context, in inputs) (worker.Worker, error) {
	return presence.New(presence.Config{Replica: in.replica(), Clock: in.clock, Logger: in.logger})
}

func (in inputs) presence() *presence.Worker { return input[*presence.Worker](in, presenceName) }

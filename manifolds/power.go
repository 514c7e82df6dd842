package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/powercycler"
)

func startPowerCycler(_ context.Context, in inputs) (worker.Worker, error) {
	return powercycler.New(powercycler.Config{Leader: in.leader(), Presence: in.presence(), Cloud: in.clouds().Open, Clock: in.clock, Logger: in.logger})
}

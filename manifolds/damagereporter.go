package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/damagereporter"
)

func startDamageReporter(_ context.Context, in inputs) (worker.Worker, error) {
	return damagereporter.New(damagereporter.Config{
		Agent: in.agent(), Controller: in.controller(), API: in.apiCaller().Client().Damage(), Clock: in.clock, Logger: in.logger,
	})
}

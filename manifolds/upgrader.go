package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/upgrader"
)

func startUpgrader(_ context.Context, in inputs) (worker.Worker, error) {
	return upgrader.New(upgrader.Config{
		Agent:      in.agent(),
		Client:     in.apiCaller().Client(),
		Assignment: in.apiCaller().Assignment,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

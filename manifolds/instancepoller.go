package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/instancepoller"
)

func startInstancePoller(_ context.Context, in inputs) (worker.Worker, error) {
	return instancepoller.New(instancepoller.Config{
		Leader: in.leader(), Lister: in.clouds(), Presence: in.presence(), Cloud: in.clouds().Open, Clock: in.clock, Logger: in.logger,
	})
}

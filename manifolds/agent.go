package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

func startAgent(_ context.Context, in inputs) (worker.Worker, error) {
	return agent.NewConfigWorker(in.config.Agent, in.config.Logs)
}

func (in inputs) agent() *agentconfig.Live { return input[*agent.ConfigWorker](in, agentName).Config }

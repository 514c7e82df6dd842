package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/workers/provider"
)

func startProvider(ctx context.Context, in inputs) (worker.Worker, error) {
	return provider.New(ctx, provider.Config{
		Leader: in.leader(), Replica: in.replica(), Fence: in.fence(), Blobs: in.agent().Dir().Blobs(), Clock: in.clock, Logger: in.logger,
	})
}

func (in inputs) clouds() *clouds.Gate { return input[*provider.Worker](in, providerName).Gate }

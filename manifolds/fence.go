package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/fence"
	fenceworker "github.com/muster-ha/muster/workers/fence"
)

func startFence(_ context.Context, in inputs) (worker.Worker, error) {
	return fenceworker.New(fence.Config{Agent: in.agent(), Replica: in.replica(), Clock: in.clock, Logger: in.logger})
}

func (in inputs) fence() *fence.Fence { return input[*fenceworker.Worker](in, fenceName).Fence }

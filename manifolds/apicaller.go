package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/apicaller"
)

func startAPICaller(_ context.Context, in inputs) (worker.Worker, error) {
	return apicaller.New(apicaller.Config{Agent: in.agent(), Clock: in.clock, Logger: in.logger})
}

func (in inputs) apiCaller() *apicaller.Worker { return input[*apicaller.Worker](in, apiCallerName) }

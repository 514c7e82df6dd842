package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/apicaller"
)

func startAPICaller(_ context.Context, in inputs) (worker.Worker, error) {
	folder, err := in.agent().Dir().Origin()
	if err != nil {
		in.logger.Warn("cannot tell whether the data folder is a copy", "error", err)
	}
	return apicaller.New(apicaller.Config{Agent: in.agent(), Folder: folder, Clock: in.clock, Logger: in.logger})
}

func (in inputs) apiCaller() *apicaller.Worker { return input[*apicaller.Worker](in, apiCallerName) }

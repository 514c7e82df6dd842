package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/trimmer"
)

func startTrimmer(_ context.Context, in inputs) (worker.Worker, error) {
	return trimmer.New(trimmer.Config{Clock: in.clock, Logger: in.logger})
}

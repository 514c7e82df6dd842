package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/binarysharer"
)

func startBinarySharer(_ context.Context, in inputs) (worker.Worker, error) {
	return binarysharer.New(binarysharer.Config{Replica: in.replica(), Blobs: in.agent().Dir().Blobs(), Clock: in.clock})
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/peergrouper"
)

func startPeergrouper(_ context.Context, in inputs) (worker.Worker, error) {
	return peergrouper.New(peergrouper.Config{Leader: in.leader(), Clock: in.clock, Logger: in.logger})
}

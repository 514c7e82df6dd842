package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/undertaker"
)

func startUndertaker(_ context.Context, in inputs) (worker.Worker, error) {
	return undertaker.New(undertaker.Config{Leader: in.leader(), Logger: in.logger})
}

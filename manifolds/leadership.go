package manifolds

import (
	"context"

	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"
)

func startLeadership(context.Context, inputs) (worker.Worker, error) {
	return nil, dependency.ErrMissing
}

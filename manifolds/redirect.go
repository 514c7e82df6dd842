package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/redirect"
)

func startRedirect(_ context.Context, in inputs) (worker.Worker, error) {
	return redirect.New(redirect.Config{
		Agent: in.agent(), Client: in.apiCaller().Client(), Assignment: in.apiCaller().Assignment, Follow: in.apiCaller().Redirect,
		Clock: in.clock, Logger: in.logger,
	})
}

package manifolds

import (
	"context"
	"reflect"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/workers/flag"
)

func startIsController(_ context.Context, in inputs) (worker.Worker, error) {
	return flag.New(flag.Config[agentconfig.Controller]{
		Watch: func() (*agentconfig.Controller, <-chan struct{}) {
			config, changed := in.agent().Watch()
			if config.RefusedCopy {
				// Its raft log is behind that of the member whose id it has.
				return nil, changed
			}
			return config.Controller, changed
		},
		Same: func(a, b *agentconfig.Controller) bool { return reflect.DeepEqual(a, b) },
	})
}

func (in inputs) controller() *agentconfig.Controller {
	return input[*flag.Worker[agentconfig.Controller]](in, isControllerName).Value()
}

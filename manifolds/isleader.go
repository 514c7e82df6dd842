package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/workers/flag"
)

func startIsLeader(_ context.Context, in inputs) (worker.Worker, error) {
	return flag.New(flag.Config[replica.Leadership]{
		Watch: in.replica().Leadership,
		// Each term has its own, so a new term restarts the leader's workers.
		Same: func(a, b *replica.Leadership) bool { return a == b },
	})
}

func (in inputs) leader() *replica.Leadership {
	return input[*flag.Worker[replica.Leadership]](in, isLeaderName).Value()
}

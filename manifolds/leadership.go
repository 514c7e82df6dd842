package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/leadership"
)

func startLeadership(_ context.Context, in inputs) (worker.Worker, error) {
	return leadership.New(leadership.Config{
		Leader: in.leader(), Peers: in.replica().Peers(), Presence: in.presence(), Clock: in.clock, Logger: in.logger,
	})
}

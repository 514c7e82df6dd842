package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/workers/rollout"
)

func startRollout(_ context.Context, in inputs) (worker.Worker, error) {
	replica := in.replica()
	return rollout.New(rollout.Config{
		Leader: in.leader(), Presence: in.presence(), Unreachable: replica.Unreachable, Clock: in.clock, Logger: in.logger,
		Running: func(ctx context.Context, member domain.MemberID) (string, error) {
			return blobshare.Running(ctx, replica.Peers(), member)
		},
	})
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/workers/carotator"
	"github.com/muster-ha/muster/workers/containerreaper"
	"github.com/muster-ha/muster/workers/instancepoller"
	"github.com/muster-ha/muster/workers/leadership"
	"github.com/muster-ha/muster/workers/peergrouper"
	"github.com/muster-ha/muster/workers/presencerecorder"
	"github.com/muster-ha/muster/workers/provider"
	"github.com/muster-ha/muster/workers/provisioner"
	"github.com/muster-ha/muster/workers/reaper"
	"github.com/muster-ha/muster/workers/recall"
	"github.com/muster-ha/muster/workers/refresher"
	"github.com/muster-ha/muster/workers/rollout"
	"github.com/muster-ha/muster/workers/undertaker"
	"github.com/muster-ha/muster/workers/unitreaper"
)

// This file starts the workers that run on the leader, in the order of the graph.

func startPeergrouper(_ context.Context, in inputs) (worker.Worker, error) {
	return peergrouper.New(peergrouper.Config{Leader: in.leader(), Clock: in.clock, Logger: in.logger})
}

func startReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return reaper.New(reaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startContainerReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return containerreaper.New(containerreaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startUnitReaper(_ context.Context, in inputs) (worker.Worker, error) {
	return unitreaper.New(unitreaper.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startRefresher(_ context.Context, in inputs) (worker.Worker, error) {
	return refresher.New(refresher.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startCARotator(_ context.Context, in inputs) (worker.Worker, error) {
	return carotator.New(carotator.Config{Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger})
}

func startLeadership(_ context.Context, in inputs) (worker.Worker, error) {
	return leadership.New(leadership.Config{
		Leader: in.leader(), Peers: in.replica().Peers(), Presence: in.presence(), Clock: in.clock, Logger: in.logger,
	})
}

func startUndertaker(_ context.Context, in inputs) (worker.Worker, error) {
	return undertaker.New(undertaker.Config{Leader: in.leader(), Logger: in.logger})
}

func startRecall(_ context.Context, in inputs) (worker.Worker, error) {
	return recall.New(recall.Config{
		Store: in.leader().Store(), Presence: in.presence(), CACert: in.agent().CACert, Certificate: in.agent().Certificate,
		Clock: in.clock, Logger: in.logger,
	})
}

func startRollout(_ context.Context, in inputs) (worker.Worker, error) {
	replica := in.replica()
	return rollout.New(rollout.Config{
		Leader: in.leader(), Presence: in.presence(), Unreachable: replica.Unreachable, Clock: in.clock, Logger: in.logger,
		Running: func(ctx context.Context, member domain.MemberID) (string, error) {
			return blobshare.Running(ctx, replica.Peers(), member)
		},
	})
}

func startPresenceRecorder(_ context.Context, in inputs) (worker.Worker, error) {
	return presencerecorder.New(presencerecorder.Config{
		Replica: in.replica(), Leader: in.leader(), Presence: in.presence(), Clock: in.clock, Logger: in.logger,
	})
}

func startProvider(ctx context.Context, in inputs) (worker.Worker, error) {
	return provider.New(ctx, provider.Config{
		Leader: in.leader(), Replica: in.replica(), Fence: in.fence(), Blobs: in.agent().Dir().Blobs(), Clock: in.clock, Logger: in.logger,
	})
}

func (in inputs) clouds() *clouds.Gate { return input[*provider.Worker](in, providerName).Gate }

func startProvisioner(_ context.Context, in inputs) (worker.Worker, error) {
	return provisioner.New(provisioner.Config{
		Leader: in.leader(),
		Cloud:  in.clouds().Open,
		Blobs:  in.agent().Dir().Blobs(),
		Clock:  in.clock,
		Logger: in.logger,
	})
}

func startInstancePoller(_ context.Context, in inputs) (worker.Worker, error) {
	return instancepoller.New(instancepoller.Config{
		Leader: in.leader(), Lister: in.clouds(), Presence: in.presence(), Cloud: in.clouds().Open, Clock: in.clock, Logger: in.logger,
	})
}

package manifolds

import (
	"context"
	"net/netip"
	"os"

	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/workers/apiserver"
	"github.com/muster-ha/muster/workers/binarysharer"
	"github.com/muster-ha/muster/workers/damagereporter"
	fenceworker "github.com/muster-ha/muster/workers/fence"
	"github.com/muster-ha/muster/workers/flag"
	"github.com/muster-ha/muster/workers/heappacer"
	"github.com/muster-ha/muster/workers/logkeeper"
	"github.com/muster-ha/muster/workers/presence"
	replicaworker "github.com/muster-ha/muster/workers/replica"
)

// This file starts the workers that run on controllers, in the order of the graph.

func startReplica(_ context.Context, in inputs) (worker.Worker, error) {
	return replicaworker.New(in.agent(), replica.Config{
		Dir:             in.agent().Dir().Replica(),
		Member:          in.controller().Member,
		Address:         in.controller().PeerAddress,
		ElectionTimeout: in.controller().ElectionTimeout,
		CACert:          in.agent().CACert,
		Certificate:     in.agent().Certificate,
		KnownAddresses:  func() map[domain.MemberID]netip.AddrPort { return in.agent().Get().Peers },
		Clock:           in.clock,
		Logger:          in.logger,
	})
}

func (in inputs) replica() *replica.Replica {
	return input[*replicaworker.Worker](in, replicaName).Replica
}

func startPresence(_ context.Context, in inputs) (worker.Worker, error) {
	return presence.New(presence.Config{Replica: in.replica(), Clock: in.clock, Logger: in.logger})
}

func (in inputs) presence() *presence.Worker { return input[*presence.Worker](in, presenceName) }

func startFence(_ context.Context, in inputs) (worker.Worker, error) {
	return fenceworker.New(fence.Config{Agent: in.agent(), Replica: in.replica(), Clock: in.clock, Logger: in.logger})
}

func (in inputs) fence() *fence.Fence { return input[*fenceworker.Worker](in, fenceName).Fence }

func startAPIServer(ctx context.Context, in inputs) (worker.Worker, error) {
	return apiserver.New(ctx, apiserver.Config{
		Agent:      in.agent(),
		Replica:    in.replica(),
		Presence:   in.presence(),
		Fence:      in.fence(),
		Addresses:  in.controller().ListenAddresses,
		SharesHost: !in.config.hasHostToItself(),
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startBinarySharer(_ context.Context, in inputs) (worker.Worker, error) {
	return binarysharer.New(binarysharer.Config{Replica: in.replica(), Blobs: in.agent().Dir().Blobs(), Clock: in.clock, Logger: in.logger})
}

func startLogKeeper(ctx context.Context, in inputs) (worker.Worker, error) {
	return logkeeper.New(ctx, logkeeper.Config{Replica: in.replica(), Dir: in.agent().Dir().Replica(), Clock: in.clock, Logger: in.logger})
}

func startHeapPacer(_ context.Context, in inputs) (worker.Worker, error) {
	if os.Getenv("GOGC") != "" {
		// The operator's setting overrides the pacer.
		return nil, dependency.ErrUninstall
	}
	return heappacer.New(heappacer.Config{Clock: in.clock})
}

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

func startDamageReporter(_ context.Context, in inputs) (worker.Worker, error) {
	return damagereporter.New(damagereporter.Config{
		Agent: in.agent(), Controller: in.controller(), API: in.apiCaller().Client().Damage(), Clock: in.clock, Logger: in.logger,
	})
}

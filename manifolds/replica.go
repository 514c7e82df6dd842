package manifolds

import (
	"context"
	"net/netip"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
	replicaworker "github.com/muster-ha/muster/workers/replica"
)

func startReplica(_ context.Context, in inputs) (worker.Worker, error) {
	return replicaworker.New(in.agent(), replica.Config{
		Dir:             in.agent().Dir().Replica(),
		Member:          in.controller().Member,
		Address:         in.controller().PeerAddress,
		ElectionTimeout: in.controller().ElectionTimeout,
		CACert:          in.agent().Get().CACert,
		Certificate:     in.agent().Certificate,
		KnownAddresses:  func() map[domain.MemberID]netip.AddrPort { return in.agent().Get().Peers },
		Clock:           in.clock,
		Logger:          in.logger,
	})
}

func (in inputs) replica() *replica.Replica {
	return input[*replicaworker.Worker](in, replicaName).Replica
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/apiserver"
)

func startAPIServer(ctx context.Context, in inputs) (worker.Worker, error) {
	return apiserver.New(ctx, apiserver.Config{
		Agent:       in.agent(),
		Replica:     in.replica(),
		Presence:    in.presence(),
		Fence:       in.fence(),
		Addresses:   in.controller().ListenAddresses,
		CACert:      in.agent().Get().CACert,
		Certificate: in.agent().Certificate,
		Blobs:       in.agent().Dir().Blobs(),
		Clock:       in.clock,
		Logger:      in.logger,
	})
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/workers/provisioner"
)

func startProvisioner(_ context.Context, in inputs) (worker.Worker, error) {
	return provisioner.New(provisioner.Config{
		Leader: in.leader(),
		Cloud:  in.clouds().Open,
		Blobs:  in.agent().Dir().Blobs(),
		Clock:  in.clock,
		Logger: in.logger,
	})
}

package manifolds

import (
	"context"

	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/workers/containerprovisioner"
)

func startContainerProvisioner(_ context.Context, in inputs) (worker.Worker, error) {
	agent, dir := in.agent().Get(), in.agent().Dir()
	return containerprovisioner.New(containerprovisioner.Config{
		Cluster:    agent.Cluster,
		Host:       agent.Machine,
		Client:     in.apiCaller().Client(),
		Assignment: in.apiCaller().Assignment,
		Plugins:    blobs.Dir(dir.Path("container-plugin")),
		Agent:      dir.Binary(),
		DataDir:    string(dir),
		CACert:     agent.CACert,
		OwnsHost:   in.config.hasHostToItself(),
		OnTrial:    in.agent().OnTrial(),
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

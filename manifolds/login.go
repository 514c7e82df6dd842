package manifolds

import (
	"context"

	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/workers/login"
)

func startLogin(_ context.Context, in inputs) (worker.Worker, error) {
	if in.config.EtcDir == "" {
		// The agent shares its host, whose users and SSH server are not its business.
		return nil, errors.Annotate(dependency.ErrMissing, "the agent has no --etc-dir")
	}
	return login.New(login.Config{
		API:        in.apiCaller().Client().SSH(),
		Assignment: in.apiCaller().Assignment,
		EtcDir:     in.config.EtcDir,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

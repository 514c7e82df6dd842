package manifolds

import (
	"context"

	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
	"github.com/muster-ha/muster/internal/machine/unithost"
	"github.com/muster-ha/muster/workers/deployer"
	"github.com/muster-ha/muster/workers/uniter"
)

// uniterModule is the logging module of the workers that the deployer starts.
const uniterModule = "uniter"

func startDeployer(_ context.Context, in inputs) (worker.Worker, error) {
	if in.agent().OnTrial() {
		// What a hook does cannot be rolled back with the release.
		return nil, errors.Annotate(dependency.ErrMissing, "the release is on trial")
	}
	client, feed := in.apiCaller().Client(), in.apiCaller().Units()
	host := unithost.New(unithost.Config{
		Files:    unitfiles.Root(in.agent().Dir()),
		OwnsHost: in.config.hasHostToItself(),
		Download: func(ctx context.Context, into blobs.Dir, digest domain.Digest) error {
			return into.Download(ctx, client, digest)
		},
		Clock: in.clock,
	})
	api, logger := client.Units(), in.config.Logs.For(uniterModule)
	return deployer.New(deployer.Config{
		Roster: feed.Roster,
		Host:   host,
		StartUniter: func(unit domain.UnitName, application domain.ApplicationUUID) (deployer.Uniter, error) {
			return uniter.New(uniter.Config{
				Unit: unit, Application: application, Feed: feed, API: api, APIAddresses: client.Addresses,
				Host: host, Commands: in.config.unitCommands, Clock: in.clock, Logger: logging.ForUnit(logger, unit),
			})
		},
		Clock:  in.clock,
		Logger: in.logger,
	})
}

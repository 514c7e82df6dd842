package manifolds

import (
	"context"
	"os"
	"os/user"
	"reflect"

	"github.com/juju/errors"
	"github.com/juju/worker/v4"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/internal/machine/orphan"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
	"github.com/muster-ha/muster/internal/machine/unithost"
	"github.com/muster-ha/muster/workers/apicaller"
	"github.com/muster-ha/muster/workers/containerprovisioner"
	"github.com/muster-ha/muster/workers/deployer"
	"github.com/muster-ha/muster/workers/execrunner"
	"github.com/muster-ha/muster/workers/flag"
	"github.com/muster-ha/muster/workers/identity"
	"github.com/muster-ha/muster/workers/login"
	"github.com/muster-ha/muster/workers/logsender"
	"github.com/muster-ha/muster/workers/machiner"
	"github.com/muster-ha/muster/workers/redirect"
	"github.com/muster-ha/muster/workers/serviceupdater"
	"github.com/muster-ha/muster/workers/uniter"
	"github.com/muster-ha/muster/workers/upgrader"
)

// This file starts the workers that run on every machine, in the order of the graph.

func startAgent(_ context.Context, in inputs) (worker.Worker, error) {
	return agent.NewConfigWorker(in.config.Agent, in.config.Logs)
}

func (in inputs) agent() *agentconfig.Live { return input[*agent.ConfigWorker](in, agentName).Config }

func startAPICaller(_ context.Context, in inputs) (worker.Worker, error) {
	folder, err := in.agent().Dir().Origin()
	if err != nil {
		in.logger.Warn("cannot tell whether the data folder is a copy", "error", err)
	}
	return apicaller.New(apicaller.Config{Agent: in.agent(), Folder: folder, Clock: in.clock, Logger: in.logger})
}

func (in inputs) apiCaller() *apicaller.Worker { return input[*apicaller.Worker](in, apiCallerName) }

func startIdentity(_ context.Context, in inputs) (worker.Worker, error) {
	return identity.New(identity.Config{
		Agent:      in.agent(),
		Client:     in.apiCaller().Client(),
		Assignment: in.apiCaller().Assignment,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startMachiner(_ context.Context, in inputs) (worker.Worker, error) {
	if in.agent().OnTrial() {
		// The controllers take a reported version as final, and this one may be rolled back.
		return nil, dependency.ErrMissing
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, errors.Annotate(err, "reading the hostname")
	}
	// A machine without the file starts all the same.
	osRelease, _ := os.ReadFile("/etc/os-release")
	boot, err := unithost.ReadBoot(unitfiles.Root(in.agent().Dir()))
	if err != nil {
		in.logger.Warn("cannot tell when the machine reboots", "error", err)
	}
	return machiner.New(machiner.Config{
		Boot:       string(boot),
		API:        in.apiCaller().Client().Agent(),
		Assignment: in.apiCaller().Assignment,
		Version:    version.Number,
		Hostname:   hostname,
		Base:       machiner.BaseOf(string(osRelease)),
		Logger:     in.logger,
	})
}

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
		CACert:     in.agent().CACert,
		OwnsHost:   in.config.hasHostToItself(),
		OnTrial:    in.agent().OnTrial(),
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startRedirect(_ context.Context, in inputs) (worker.Worker, error) {
	return redirect.New(redirect.Config{
		Agent: in.agent(), Client: in.apiCaller().Client(), Assignment: in.apiCaller().Assignment, Follow: in.apiCaller().Redirect,
		Clock: in.clock, Logger: in.logger,
	})
}

func startExecRunner(ctx context.Context, in inputs) (worker.Worker, error) {
	environment := append(os.Environ(), "MUSTER_MACHINE_ID="+string(in.agent().Get().Machine.ID))
	// systemd gives a service no HOME, and many programs need one.
	if self, err := user.Current(); err == nil && os.Getenv("HOME") == "" {
		environment = append(environment, "HOME="+self.HomeDir)
	}
	boot, _ := unithost.ReadBoot(unitfiles.Root(in.agent().Dir())) // The machiner logs a failure.
	return execrunner.New(execrunner.Config{
		Boot:        string(boot),
		API:         in.apiCaller().Client().Errands(),
		Tickets:     in.apiCaller().Tickets(),
		JournalDir:  in.agent().Dir().Path("errands"),
		Environment: environment,
		Units:       in.config.unitCommands,
		Engine:      agent.EngineOf(ctx),
		Clock:       in.clock,
		Logger:      in.logger,
	})
}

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
		Roster:   feed.Roster,
		Host:     host,
		Commands: in.config.unitCommands,
		StartUniter: func(unit domain.UnitName, application domain.ApplicationUUID, standIn *orphan.Unit) (deployer.Uniter, error) {
			config := uniter.Config{
				Unit: unit, Application: application, Feed: feed, API: api, APIAddresses: client.Addresses,
				Host: host, Commands: in.config.unitCommands, Clock: in.clock, Logger: logging.ForUnit(logger, unit),
			}
			if standIn != nil {
				config.Feed, config.API = &standIn.Feed, standIn
			}
			return uniter.New(config)
		},
		Clock:  in.clock,
		Logger: in.logger,
	})
}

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

func startUpgrader(_ context.Context, in inputs) (worker.Worker, error) {
	return upgrader.New(upgrader.Config{
		Agent:      in.agent(),
		Client:     in.apiCaller().Client(),
		Assignment: in.apiCaller().Assignment,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startLogSender(_ context.Context, in inputs) (worker.Worker, error) {
	return logsender.New(logsender.Config{
		API:        in.apiCaller().Client().LogSink(),
		Outbox:     in.config.Logs.Outbox(),
		Assignment: in.apiCaller().Assignment,
		Clock:      in.clock,
		Logger:     in.logger,
	})
}

func startServiceUpdater(_ context.Context, in inputs) (worker.Worker, error) {
	switch {
	case !in.config.hasHostToItself():
		return nil, errors.Annotate(dependency.ErrMissing, "the agent shares its host")
	case in.agent().OnTrial():
		// A release that passes its trial is started afresh.
		return nil, errors.Annotate(dependency.ErrMissing, "the release is on trial")
	}
	return serviceupdater.New()
}

func startIsController(_ context.Context, in inputs) (worker.Worker, error) {
	return flag.New(flag.Config[agentconfig.Controller]{
		Watch: func() (*agentconfig.Controller, <-chan struct{}) {
			config, changed := in.agent().Watch()
			if config.RefusedCopy {
				// This is a copy of a controller's folder, and its raft log is behind the original's.
				return nil, changed
			}
			return config.Controller, changed
		},
		Same: func(a, b *agentconfig.Controller) bool { return reflect.DeepEqual(a, b) },
	})
}

func (in inputs) controller() *agentconfig.Controller {
	return input[*flag.Worker[agentconfig.Controller]](in, isControllerName).Value()
}

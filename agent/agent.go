// Package agent is the one process that muster runs on a machine: a data
// folder, and a dependency engine of workers.
//
// It is musterd's own, and not for other programs; their API is package api.
package agent

import (
	"context"
	stderrors "errors"
	"os"
	"path/filepath"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/jujupaths"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/internal/machine/trial"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// Config is what an agent runs with.
type Config struct {
	// DataDir is the agent's data folder.
	DataDir string
	// Graph returns the workers to run.
	Graph func(*agentconfig.Live) dependency.Manifolds
	// Logs gives each worker its logger.
	Logs *logging.Root
	// Clock times the workers' restarts, and a new release's trial.
	Clock clock.Clock
}

// Run runs the agent until ctx ends or the machine is removed, and then returns
// nil. An upgrade or a restart replaces the process's program, and does not return.
func Run(ctx context.Context, config Config) error {
	path, err := filepath.Abs(config.DataDir)
	if err != nil {
		return err
	}
	dir, logger := agentconfig.Dir(path), config.Logs.For("agent")
	if trial.IsCandidate() {
		return runOnTrial(ctx, config, dir)
	}
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer unlock()

	supervisor := trial.Supervisor{Dir: dir, Args: os.Args[1:], Clock: config.Clock, Logger: logger}
	if !dir.Removed() {
		if trial.IsOutdated(dir) {
			return supervisor.Restart()
		}
		err = runWorkers(ctx, config, dir)
	}
	if errors.Is(err, agentconfig.ErrUpgrade) {
		if err := supervisor.Run(ctx); err != nil {
			logger.ErrorContext(ctx, "cannot record how the trial ended", "error", err)
		}
		if err = nil; ctx.Err() == nil {
			return supervisor.Restart()
		}
	}
	if errors.Is(err, agentconfig.ErrRestart) {
		if err = nil; ctx.Err() == nil {
			return supervisor.Restart()
		}
	}
	if !dir.Removed() {
		return err
	}
	logger.InfoContext(ctx, "the machine has been removed; erasing its state and stopping")
	return stderrors.Join(dir.Erase(), jujupaths.Standard.Remove(unitfiles.Root(dir)))
}

func runWorkers(ctx context.Context, config Config, dir agentconfig.Dir) error {
	if err := applySeed(ctx, dir, config.Clock.Now()); err != nil {
		return errors.Annotate(err, "starting a new cluster")
	}
	if err := dir.SettleRecovery(); err != nil {
		return errors.Annotate(err, "finishing a recovery")
	}
	live, err := openConfig(dir)
	if err != nil {
		return err
	}
	if err := stderrors.Join(os.RemoveAll(string(trial.Staging(dir))), dir.WritePid()); err != nil {
		return err
	}
	return runGraph(ctx, config, live)
}

// runOnTrial leaves the lock and the pid file to the old release, its parent.
func runOnTrial(ctx context.Context, config Config, dir agentconfig.Dir) error {
	return trial.RunCandidate(dir, func(notes *os.File) error {
		live, err := openConfig(dir)
		if err != nil {
			return err
		}
		live.PutOnTrial(notes)
		return runGraph(ctx, config, live)
	})
}

func runGraph(ctx context.Context, config Config, live *agentconfig.Live) error {
	config.Logs.For("agent").InfoContext(ctx, "starting", "machine", live.Get().Machine.ID, "version", version.Number)
	return runEngine(ctx, config.Graph(live), config.Clock, config.Logs.For("engine"))
}

func openConfig(dir agentconfig.Dir) (*agentconfig.Live, error) {
	live, err := agentconfig.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.Errorf("%s is not an agent's data folder: it has no %s; check --data-dir", dir, agentconfig.ConfigFile)
	}
	return live, err
}

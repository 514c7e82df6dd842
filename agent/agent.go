// Package agent is the one process that muster runs on a machine: a data
// folder, and a dependency engine of workers.
//
// It is musterd's own, and not for other programs; their API is package api.
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/internal/agentconfig"
	"github.com/muster-ha/muster/internal/logging"
	"github.com/muster-ha/muster/internal/version"
)

// Config is what an agent runs with.
type Config struct {
	DataDir string
	// Graph returns the workers to run.
	Graph func(*agentconfig.Live) dependency.Manifolds
	Logs  *logging.Root
	Clock clock.Clock
}

// Run runs the agent until ctx ends or the machine is removed, and then returns nil.
func Run(ctx context.Context, config Config) error {
	path, err := filepath.Abs(config.DataDir)
	if err != nil {
		return err
	}
	dir, logger := agentconfig.Dir(path), config.Logs.For("agent")
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer unlock()

	if !dir.Removed() {
		err = runWorkers(ctx, config, dir)
	}
	if !dir.Removed() {
		return err
	}
	logger.InfoContext(ctx, "the machine has been removed; erasing its state and stopping")
	return dir.Erase()
}

func runWorkers(ctx context.Context, config Config, dir agentconfig.Dir) error {
	if err := foundCluster(dir, config.Clock.Now()); err != nil {
		return fmt.Errorf("starting a new cluster: %w", err)
	}
	if err := dir.SettleRecovery(); err != nil {
		return fmt.Errorf("finishing a recovery: %w", err)
	}
	live, err := openConfig(dir)
	if err != nil {
		return err
	}
	if err := dir.WritePid(); err != nil {
		return err
	}
	config.Logs.For("agent").InfoContext(ctx, "starting", "machine", live.Get().Machine.ID, "version", version.Number)
	return runEngine(ctx, config.Graph(live), config.Clock, config.Logs.For("engine"))
}

func openConfig(dir agentconfig.Dir) (*agentconfig.Live, error) {
	live, err := agentconfig.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s is not an agent's data folder: it has no %s", dir, agentconfig.ConfigFile)
	}
	return live, err
}

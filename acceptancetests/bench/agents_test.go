//go:build bench

package bench

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/juju/clock"
	"github.com/juju/worker/v4"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/workers/apicaller"
	"github.com/muster-ha/muster/workers/machiner"
)

// agents hosts many machines in this process. Each has the real api-caller and
// machiner, and its own key, certificate and connection.
type agents struct {
	dir string

	mu     sync.Mutex
	hosted map[plugins.InstanceID]*hostedAgent
}

type hostedAgent struct {
	config  *agentconfig.Live
	client  *api.Client
	workers []worker.Worker
}

func newAgents(b *testing.B) *agents {
	// Real machines save their keys on their own disks, not on the controllers'.
	dir, err := os.MkdirTemp("/dev/shm", "muster-bench-")
	must(b, err)
	a := &agents{dir: dir, hosted: map[plugins.InstanceID]*hostedAgent{}}
	b.Cleanup(func() {
		for _, agent := range a.all() {
			agent.stop()
		}
		must(b, os.RemoveAll(dir))
	})
	return a
}

func (a *agents) all() []*hostedAgent {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.hosted))
}

func (a *agents) Boot(id plugins.InstanceID, files map[string][]byte) error {
	dir := agentconfig.Dir(filepath.Join(a.dir, string(id)))
	err := errors.Join(os.Mkdir(string(dir), 0o700), os.WriteFile(dir.Path(agentconfig.ConfigFile), files[agentconfig.ConfigFile], 0o600))
	if err != nil {
		return err
	}
	agent := &hostedAgent{}
	if agent.config, err = agentconfig.Open(dir); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hosted[id] = agent
	return agent.start()
}

func (a *agents) Wipe(id plugins.InstanceID) {
	a.mu.Lock()
	agent := a.hosted[id]
	delete(a.hosted, id)
	a.mu.Unlock()
	if agent != nil {
		agent.stop()
		// A real agent's connection ends with its process. This one was still busy when its worker stopped.
		agent.client.Close()
		_ = os.RemoveAll(string(agent.config.Dir()))
	}
}

func (h *hostedAgent) start() error {
	logger := slog.New(slog.DiscardHandler)
	caller, err := apicaller.New(apicaller.Config{Agent: h.config, Clock: clock.WallClock, Logger: logger})
	if err != nil {
		return err
	}
	reporter, err := machiner.New(machiner.Config{
		API: caller.Client().Agent(), Assignment: caller.Assignment, Logger: logger,
		Version: version.Number, Hostname: "node-" + string(h.config.Get().Machine.ID), Base: "ubuntu@24.04",
	})
	if err != nil {
		return errors.Join(err, worker.Stop(caller))
	}
	h.client = caller.Client()
	ending := &loop.Worker{}
	h.workers = []worker.Worker{reporter, caller, ending}
	return ending.Start("ending", func(ctx context.Context) error { return endWhenRemoved(ctx, caller) })
}

// endWhenRemoved stands in for the identity worker. Without it, a removed agent
// would attach again and again.
func endWhenRemoved(ctx context.Context, caller *apicaller.Worker) error {
	for {
		assignment, changed := caller.Assignment()
		if assignment.GetRemoved() {
			return worker.Stop(caller)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (h *hostedAgent) stop() {
	for _, w := range h.workers {
		// A machiner that failed shows as a machine that never starts.
		_ = worker.Stop(w)
	}
}

// takeOver stops the agent, and returns a client that speaks for its machine to
// one controller.
func (h *hostedAgent) takeOver(b *testing.B, address string) *api.Client {
	h.stop()
	client, err := api.New(api.Config{Addresses: []string{address}, CACert: h.config.Get().CACert, Certificate: h.config.Certificate, Spread: true})
	must(b, err)
	b.Cleanup(client.Close)
	return client
}

// Package containerprovisioner makes, polls and releases the containers of the
// machine that it runs on. The decisions are package attempt's, as for any
// machine; the records are reached through the API, and LXD through its plugin.
// Before a container's first attempt it installs LXD and makes bridges, if the
// host lacks them.
package containerprovisioner

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const rewatchPause = 2 * time.Second

// Config is what the worker needs.
type Config struct {
	// Cluster is the cluster whose containers are listed.
	Cluster plugins.ClusterID
	// Host is the machine that the worker runs on.
	Host domain.MachineKey
	// Client reads and changes the containers' records, and downloads the lxd plugin.
	Client *api.Client
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Plugins is where the lxd plugin is stored. The worker deletes anything else in it.
	Plugins blobs.Dir
	// Agent is the path of the host's own musterd, which is copied into each container.
	Agent string
	// DataDir is the agent's data folder.
	DataDir string
	// CACert verifies the controllers, when the host checks that it can still reach them.
	CACert func() string
	// OwnsHost is false for an agent that shares its host, and must change nothing on it.
	OwnsHost bool
	// OnTrial means that the agent may still be rolled back to the previous release.
	OnTrial bool
	// Clock times polls and retries.
	Clock clock.Clock
	// Logger records the containers' attempts.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Cluster == "":
		return errors.NotValidf("empty Cluster")
	case c.Host.ID == "":
		return errors.NotValidf("empty Host")
	case c.Client == nil:
		return errors.NotValidf("nil Client")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Plugins == "":
		return errors.NotValidf("empty Plugins")
	case c.Agent == "":
		return errors.NotValidf("empty Agent")
	case c.DataDir == "":
		return errors.NotValidf("empty DataDir")
	case c.CACert == nil:
		return errors.NotValidf("nil CACert")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine, and is idle on one without containers.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("container-provisioner", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	for w.awaitHosting(ctx, true) {
		w.host(ctx)
	}
	return nil
}

// awaitHosting waits until the machine has containers, or has none. It returns false if ctx ends first.
func (w *Worker) awaitHosting(ctx context.Context, wanted bool) bool {
	for ctx.Err() == nil {
		assignment, changed := w.config.Assignment()
		if assignment.GetHostsContainers() == wanted {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// hosting is the worker's state for as long as the machine has containers.
type hosting struct {
	Config
	ledger   remoteLedger
	plugin   *plugin
	preparer *preparer
	runner   *attempt.Runner
	limit    atomic.Int32
	// changed wakes the poller.
	changed notify.Signal
}

// host works until the machine has no more containers.
func (w *Worker) host(ctx context.Context) {
	h := &hosting{
		Config:   w.config,
		ledger:   remoteLedger{api: w.config.Client.Containers(), agent: w.config.Agent},
		plugin:   newPlugin(w.config),
		preparer: newPreparer(w.config),
		changed:  notify.NewSignal(),
	}
	h.runner = attempt.NewRunner(&attempt.Driver{
		Ledger:   h.ledger,
		Cloud:    h.cloud,
		Prepare:  h.preparer.prepare,
		NewClaim: func() plugins.Claim { return domain.NewContainerClaim(h.Host) },
		Clock:    h.Clock,
		Logger:   h.Logger,
	})
	defer h.plugin.close()
	defer h.preparer.installer.wait()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { h.runner.Run(ctx, func() int { return int(h.limit.Load()) }) })
	running.Go(func() { h.keepPolling(ctx) })
	running.Go(func() { h.keepWatching(ctx) })
	w.awaitHosting(ctx, false)
}

func (h *hosting) cloud(context.Context, domain.CloudName) (attempt.Cloud, error) {
	lxd, err := h.plugin.open()
	lxd.viaNAT = h.preparer.viaNAT
	return lxd, err
}

// keepWatching watches again after a failover, so that the runner keeps its timers.
func (h *hosting) keepWatching(ctx context.Context) {
	for ctx.Err() == nil {
		if err := h.watch(ctx); err != nil && ctx.Err() == nil {
			h.Logger.InfoContext(ctx, "stopped watching the containers; trying again", "error", err)
		}
		_ = loop.Pause(ctx, h.Clock, rewatchPause, nil)
	}
}

func (h *hosting) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := h.ledger.api.WatchContainers(ctx, &musterv1.WatchContainersRequest{Arch: version.Arch()})
	if err != nil {
		return err
	}
	defer func() { cancel(); _ = stream.Close() }()
	for stream.Receive() {
		update := stream.Msg()
		h.preparer.host.Store(hostSettingsOf(update))
		h.limit.Store(update.GetWorkers())
		// Without a plugin the containers are still checked, so that their status says what is wrong.
		err := h.plugin.use(ctx, update.GetPluginSha256(), update.GetCloudConfig())
		for _, id := range update.GetChanged() {
			h.runner.Kick(domain.MachineKey{Model: h.Host.Model, ID: domain.MachineID(id)})
		}
		h.changed.Notify()
		if err != nil {
			return err
		}
	}
	return stream.Err()
}

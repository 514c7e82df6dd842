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
	Cluster    plugins.ClusterID
	Host       domain.MachineKey
	Client     *api.Client
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Plugins is a folder for this worker alone.
	Plugins blobs.Dir
	// Agent is the path of the host's own agent, and DataDir its data folder.
	Agent, DataDir string
	CACert         string
	// OwnsHost is false for an agent that shares its host, and must change nothing on it.
	OwnsHost bool
	// OnTrial means that the agent may yet give way to the release before.
	OnTrial bool
	Clock   clock.Clock
	Logger  *slog.Logger
}

// Worker runs on every machine, and is idle on one without containers.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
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

// awaitHosting returns false if ctx ends first.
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

// hosting is one spell of having containers.
type hosting struct {
	Config
	ledger   remoteLedger
	plugin   *plugin
	preparer *preparer
	runner   *attempt.Runner
	limit    atomic.Int32
	// changed wakes the poller.
	changed notify.Bell
}

// host works until the machine has no more containers.
func (w *Worker) host(ctx context.Context) {
	h := &hosting{
		Config:   w.config,
		ledger:   remoteLedger{api: w.config.Client.Containers(), agent: w.config.Agent},
		plugin:   newPlugin(w.config),
		preparer: newPreparer(w.config),
		changed:  notify.NewBell(),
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

// keepWatching rides out failovers, so that the runner keeps its timers.
func (h *hosting) keepWatching(ctx context.Context) {
	for ctx.Err() == nil {
		if err := h.watch(ctx); err != nil && ctx.Err() == nil {
			h.Logger.InfoContext(ctx, "will watch the containers again", "error", err)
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
		news := stream.Msg()
		h.preparer.terms.Store(termsOf(news))
		h.limit.Store(news.GetWorkers())
		// Without a plugin the containers are still looked at, and say what is wrong.
		err := h.plugin.use(ctx, news.GetPluginSha256(), news.GetCloudConfig())
		for _, id := range news.GetChanged() {
			h.runner.Kick(domain.MachineKey{Model: h.Host.Model, ID: domain.MachineID(id)})
		}
		h.changed.Ring()
		if err != nil {
			return err
		}
	}
	return stream.Err()
}

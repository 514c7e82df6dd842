// Package provisioner gives machines their instances, releases those of dead
// machines, and then removes their records. The decisions are package
// attempt's; this worker tells it which machines have changed.
package provisioner

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Cloud returns a cloud that may be changed now, or why it may not.
	Cloud func(ctx context.Context, name domain.CloudName) (attempt.Cloud, error)
	// Blobs holds the agent that new machines are given.
	Blobs blobs.Dir
	// Clock times retries and timeouts.
	Clock clock.Clock
	// Logger records each step of each attempt.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Cloud == nil:
		return errors.NotValidf("nil Cloud")
	case c.Blobs == "":
		return errors.NotValidf("empty Blobs")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on the leader.
type Worker struct {
	loop.Worker
	store  *store.Store
	runner *attempt.Runner
	limit  atomic.Int64
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	ledger := clouds.Ledger{Store: config.Leader.Store(), Proposer: config.Leader, Blobs: config.Blobs}
	w := &Worker{store: config.Leader.Store(), runner: attempt.NewRunner(&attempt.Driver{
		Ledger:   ledger,
		Census:   ledger,
		Cloud:    config.Cloud,
		NewClaim: domain.NewClaim,
		Clock:    config.Clock,
		Logger:   config.Logger,
	})}
	return w, w.Start("provisioner", w.run)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	return map[string]any{"unsettled": len(w.runner.Unsettled())}
}

func (w *Worker) run(ctx context.Context) error {
	machines, settings := w.store.Watch(store.AnyProvisioning()), w.store.Watch(store.Settings())
	defer machines.Close()
	defer settings.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { w.runner.Run(ctx, func() int { return int(w.limit.Load()) }) })

	if err := w.readLimit(ctx); err != nil {
		return err
	}
	// A leader's state is never replaced by a snapshot, so one full look is enough.
	unsettled, err := store.Read(ctx, w.store, store.Reader.UnsettledKeys)
	if err != nil {
		return errors.Annotate(err, "reading the unsettled machines")
	}
	w.runner.Kick(withoutContainers(unsettled)...)
	for {
		select {
		case <-machines.Changed():
			changed, _ := machines.Take()
			slices.SortFunc(changed, domain.MachineKey.Compare)
			w.runner.Kick(withoutContainers(changed)...)
		case <-settings.Changed():
			if err := w.readLimit(ctx); err != nil {
				return err
			}
			w.runner.Kick(w.runner.Unsettled()...)
		case <-ctx.Done():
			return nil
		}
	}
}

// withoutContainers leaves containers to their hosts.
func withoutContainers(machines []domain.MachineKey) []domain.MachineKey {
	return slices.DeleteFunc(machines, func(key domain.MachineKey) bool { return key.ID.IsContainer() })
}

// readLimit takes the highest num-provision-workers: the models share one pool.
func (w *Worker) readLimit(ctx context.Context) error {
	return w.store.View(ctx, func(r store.Reader) error {
		cluster, err := r.Cluster()
		if err != nil {
			return err
		}
		models, err := r.Models()
		limit := 1
		for _, model := range models {
			limit = max(limit, model.Settings(cluster).ProvisionWorkers)
		}
		w.limit.Store(int64(limit))
		return err
	})
}

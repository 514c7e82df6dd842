// Package provider owns the leader's plugin processes, and stops them when its
// term ends. Other workers reach the clouds only through its gate.
package provider

import (
	"context"
	"log/slog"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4/dependency"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Leader is one term of leading.
type Leader interface {
	store.Leader
	Member() domain.MemberID
	Confirm(ctx context.Context) error
	CheckRows() error
}

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader Leader
	// Replica brings the other controllers' requests for offers.
	Replica *replica.Replica
	// Fence knows whether the cluster is superseded, and is shown every listing.
	Fence *fence.Fence
	// Blobs holds the plugins.
	Blobs blobs.Dir
	// Clock times the pauses between passes.
	Clock clock.Clock
	// Logger records failures, and the plugins' output.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Fence == nil:
		return errors.NotValidf("nil Fence")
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
	Gate *clouds.Gate
}

// New starts the worker. Each plugin is launched by the first call to it.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	cluster, err := store.Read(ctx, config.Leader.Store(), store.Reader.Cluster)
	if err != nil {
		return nil, errors.Annotate(err, "reading the cluster")
	}
	pool := &clouds.Pool{Store: config.Leader.Store(), Blobs: config.Blobs, Clock: config.Clock, Logger: config.Logger}
	seen := &sightings{arrived: make(chan struct{}, 1)}
	w := &Worker{Gate: &clouds.Gate{
		Cluster: cluster,
		Provider: func(ctx context.Context, name domain.CloudName) (clouds.Provider, error) {
			return pool.Get(ctx, name)
		},
		Records: func(ctx context.Context) (clouds.Records, error) {
			return store.Read(ctx, config.Leader.Store(), clouds.ReadRecords)
		},
		Saw: func(ctx context.Context, name domain.CloudName, instances []plugins.Instance) {
			config.Fence.Saw(ctx, name, instances)
			seen.add(instances)
		},
		Confirm:    config.confirm,
		MayRelease: config.Leader.CheckRows,
		Clock:      config.Clock,
	}}
	return w, w.Start("provider", func(ctx context.Context) error {
		defer pool.Close()
		defer peer.Serve(config.Replica.Peers(), clouds.OfferMethod, pool.Offer)()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			w.keepEraseOrders(ctx, config)
			return nil
		})
		group.Go(func() error { return w.keepMarks(ctx, config) })
		group.Go(func() error { return (&lockKeeper{Config: config, gate: w.Gate, seen: seen}).run(ctx) })
		group.Go(func() error { return w.restartWhenUnfenced(ctx, config) })
		return group.Wait()
	})
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return map[string]any{"fenced": w.Gate.Fenced() != nil} }

// confirm proves that the term is not over, and that the cluster is not known to
// be superseded, of which the cloud may show nothing yet.
func (c Config) confirm(ctx context.Context) error {
	if known, _ := c.Fence.Known(); known.Generation > 0 {
		return plugins.Errorf(plugins.Fenced, "%s", known.Explain(c.Fence.Generation()))
	}
	return c.Leader.Confirm(ctx)
}

// restartWhenUnfenced restarts the worker when the restore that closed its gate has
// failed, since a gate never opens again.
func (w *Worker) restartWhenUnfenced(ctx context.Context, config Config) error {
	for {
		known, changed := config.Fence.Known()
		if known.Generation == 0 && w.Gate.Fenced() != nil {
			return dependency.ErrBounce
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Package binarysharer lets other controllers hand this one a new binary, charm or
// resource, and ask which it holds. It fetches the charms and resources that this one
// missed, and deletes the files that the state no longer names.
package binarysharer

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/replica"
)

const syncPause = time.Second

// Config is what the worker needs.
type Config struct {
	// Replica says which binaries are needed, and carries the other controllers' calls.
	Replica *replica.Replica
	// Blobs is the folder of this controller's binaries.
	Blobs blobs.Dir
	// Clock times the pruning, and tells each file's age.
	Clock clock.Clock
	// Logger records each file that could not be fetched.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Blobs == "":
		return errors.NotValidf("empty Blobs")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every controller.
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
	return w, w.Start("binary-sharer", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	defer blobshare.Serve(w.config.Replica.Peers(), w.config.Blobs)()
	// A replica that is catching up would show old uses as new, and name files that have gone.
	if err := w.sync(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.keepPruning(ctx) })
	group.Go(func() error { return w.keepFetching(ctx) })
	return group.Wait()
}

// sync waits until the replica is up to date.
func (w *Worker) sync(ctx context.Context) error {
	for w.config.Replica.Sync(ctx) != nil {
		if err := loop.Pause(ctx, w.config.Clock, syncPause, nil); err != nil {
			return err
		}
	}
	return nil
}

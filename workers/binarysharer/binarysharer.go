// Package binarysharer lets other controllers hand this one a new binary, and
// ask which it holds. It deletes those that the state no longer names.
package binarysharer

import (
	"context"
	stderrors "errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// uploadGrace is how long a file may wait for the command that names it.
	uploadGrace = 2 * time.Hour
	syncPause   = time.Second
)

// Config is what the worker needs.
type Config struct {
	// Replica says which binaries are needed, and carries the other controllers' calls.
	Replica *replica.Replica
	// Blobs is the folder of this controller's binaries.
	Blobs blobs.Dir
	// Clock times the pruning, and tells each file's age.
	Clock clock.Clock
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
	watch := w.config.Replica.Store().Watch(store.Settings())
	defer watch.Close()
	// A replica that is behind may not know of a binary that is in use.
	for w.config.Replica.Sync(ctx) != nil {
		if err := loop.Pause(ctx, w.config.Clock, syncPause, nil); err != nil {
			return err
		}
	}
	for {
		if err := w.prune(ctx); err != nil {
			return errors.Annotate(err, "pruning binaries")
		}
		if err := loop.Pause(ctx, w.config.Clock, uploadGrace/2, watch.Changed()); err != nil {
			return err
		}
	}
}

// prune deletes the files that the state does not name, except those that have just
// arrived. It backdates those that the state does name, so that each is deleted as
// soon as the state drops it.
func (w *Worker) prune(ctx context.Context) error {
	binaries, err := store.Read(ctx, w.config.Replica.Store(), store.Reader.Binaries)
	if err != nil {
		return err
	}
	cutoff := w.config.Clock.Now().Add(-uploadGrace)
	// A folder that cannot be read has nothing that could be deleted.
	entries, _ := os.ReadDir(string(w.config.Blobs))
	for _, entry := range entries {
		info, statErr := entry.Info()
		if statErr != nil {
			continue
		}
		path, fresh := filepath.Join(string(w.config.Blobs), entry.Name()), info.ModTime().After(cutoff)
		switch named := slices.ContainsFunc(binaries, func(b domain.Binary) bool { return string(b.SHA256) == entry.Name() }); {
		case named && fresh:
			err = stderrors.Join(err, os.Chtimes(path, time.Time{}, cutoff.Add(-uploadGrace)))
		case !named && !fresh:
			err = stderrors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

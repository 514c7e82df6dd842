// Package binarysharer lets other controllers hand this one a new binary, and
// ask which it holds. It deletes those that the state no longer names.
package binarysharer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/blobs"
	"github.com/muster-ha/muster/internal/blobshare"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/replica"
	"github.com/muster-ha/muster/internal/store"
)

const (
	// uploadGrace is how long a file may wait for the command that names it.
	uploadGrace = 2 * time.Hour
	syncPause   = time.Second
)

// Config is what the worker needs.
type Config struct {
	Replica *replica.Replica
	Blobs   blobs.Dir
	Clock   clock.Clock
}

// Worker runs on every controller.
type Worker struct {
	loop.Worker
	config Config
	// named is when the state was last seen to name each file.
	named map[string]time.Time
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{config: config, named: map[string]time.Time{}}
	return w, w.Start("binary-sharer", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	defer blobshare.Serve(w.config.Replica, w.config.Blobs)()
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
			return err
		}
		if err := loop.Pause(ctx, w.config.Clock, uploadGrace/2, watch.Changed()); err != nil {
			return err
		}
	}
}

func (w *Worker) prune(ctx context.Context) error {
	now := w.config.Clock.Now()
	binaries, err := store.Read(ctx, w.config.Replica.Store(), store.Reader.Binaries)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, binary := range binaries {
		wanted[string(binary.SHA256)], w.named[string(binary.SHA256)] = true, now
	}
	// A folder that cannot be read has nothing that could be deleted.
	entries, _ := os.ReadDir(string(w.config.Blobs))
	for _, entry := range entries {
		name := entry.Name()
		if info, statErr := entry.Info(); statErr == nil && !wanted[name] && abandoned(info.ModTime(), w.named[name], now) {
			delete(w.named, name)
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(w.config.Blobs), name)))
		}
	}
	return err
}

// abandoned judges a file that the state does not name. One that arrived since
// it last did may be an upload, whose command is still to come.
func abandoned(arrived, lastNamed, now time.Time) bool {
	return arrived.Before(lastNamed) || now.Sub(arrived) > uploadGrace
}

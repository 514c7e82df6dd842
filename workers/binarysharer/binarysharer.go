// Package binarysharer lets other controllers hand this one a new plugin, and
// ask which binaries it holds.
package binarysharer

import (
	"context"

	"github.com/muster-ha/muster/internal/blobs"
	"github.com/muster-ha/muster/internal/blobshare"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/replica"
)

// Config is what the worker needs.
type Config struct {
	Replica *replica.Replica
	Blobs   blobs.Dir
}

// Worker runs on every controller.
type Worker struct {
	loop.Worker
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{}
	return w, w.Start("binary-sharer", func(ctx context.Context) error {
		defer blobshare.Serve(config.Replica, config.Blobs)()
		<-ctx.Done()
		return nil
	})
}

package binarysharer

import (
	"context"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// recheck notices a file that something else has deleted.
const recheck = 10 * time.Minute

// keepFetching takes from the other controllers each charm and resource that this one lacks.
func (w *Worker) keepFetching(ctx context.Context) error {
	watch := w.config.Replica.Store().Watch(store.CharmFiles())
	defer watch.Close()
	retries := backoff.Policy{First: time.Second, Limit: time.Minute}.Start(w.config.Clock)
	for {
		wait := recheck
		if err := w.fetchMissing(ctx); err != nil && ctx.Err() == nil {
			wait = retries.Next()
			w.config.Logger.WarnContext(ctx, "this controller lacks a charm or a resource", "error", err, "next-try-in", wait)
		} else {
			retries.Reset()
		}
		if err := loop.Pause(ctx, w.config.Clock, wait, watch.Changed()); err != nil {
			return err
		}
	}
}

// fetchMissing tries every file, and returns the last failure.
func (w *Worker) fetchMissing(ctx context.Context) error {
	state, peers := w.config.Replica.Store(), w.config.Replica.Peers()
	files, err := store.Read(ctx, state, store.Reader.CharmFiles)
	missing := slices.DeleteFunc(files, func(file domain.Digest) bool { return w.config.Blobs.Has(file) })
	if len(missing) == 0 {
		return err
	}
	controllers, err := store.Read(ctx, state, store.Reader.Controllers)
	if err != nil {
		return err
	}
	for file, holders := range blobshare.Survey(ctx, peers, controllers.Membership.IDs(), missing) {
		if failure := blobshare.Fetch(ctx, peers, holders, file, w.config.Blobs.PutNamed); failure != nil {
			err = errors.Annotatef(failure, "fetching %s", file)
		}
	}
	return err
}

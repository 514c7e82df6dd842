// Package undertaker deletes each destroyed model once its machines have gone,
// so that no client has to stay for the end.
package undertaker

import (
	"context"
	"log/slog"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Logger records each model that is deleted.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on the leader.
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
	return w, w.Start("undertaker", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Settings(), store.AnyProvisioning())
	defer watch.Close()
	for {
		// Which machines changed does not matter, but the watch keeps them until asked.
		watch.Take()
		if err := w.pass(ctx); err != nil {
			return err
		}
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) pass(ctx context.Context) error {
	empty, err := store.Read(ctx, w.config.Leader.Store(), store.Reader.DrainedModels)
	for _, model := range empty {
		_, err := store.Do(ctx, w.config.Leader, store.ReapModel{Model: model.UUID})
		if err == nil {
			w.config.Logger.InfoContext(ctx, "model destroyed", "model", model.Name)
		} else if !domain.IsRefusal(err) {
			return errors.Annotatef(err, "deleting model %q", model.Name)
		}
	}
	return errors.Annotate(err, "reading the destroyed models")
}

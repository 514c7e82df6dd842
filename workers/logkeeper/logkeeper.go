// Package logkeeper owns a controller's log store, and serves it to this
// controller and the others. Nothing else depends on it, so a fault in the
// store costs only logs.
package logkeeper

import (
	"context"
	stderrors "errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// sweepEvery is how often removed machines are looked for. Their rows are few.
	sweepEvery = time.Hour
	retryAfter = 10 * time.Second
	// maxWaitingBatches bounds the memory that a burst from a fleet can take.
	maxWaitingBatches = 128
)

// Config is what the worker needs.
type Config struct {
	// Replica says which logs to keep, and carries the controllers' calls to the store.
	Replica *replica.Replica
	// Dir holds the store. It is erased with the controller's role.
	Dir string
	// Clock times the cleanups.
	Clock clock.Clock
	// Logger reports a store that cannot be written.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Dir == "":
		return errors.NotValidf("empty Dir")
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
	config  Config
	logs    *logstore.Store
	waiting atomic.Int32
	failing atomic.Bool
	damaged notify.Signal
}

// New opens the store. It is served from then on.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	cluster, err := store.Read(ctx, config.Replica.Store(), store.Reader.Cluster)
	if err != nil {
		return nil, err
	}
	logs, err := logstore.Open(config.Dir, cluster.Settings().ModelLogsSize)
	if logstore.IsDamage(err) {
		return nil, stderrors.Join(errors.Annotate(err, "discarding the stored logs"), logstore.Erase(config.Dir))
	} else if err != nil {
		return nil, errors.Annotate(err, "opening the log store")
	}
	w := &Worker{config: config, logs: logs, damaged: notify.NewSignal()}
	stop := peer.Together(
		serve(w, logstore.AppendMethod, w.append),
		serve(w, logstore.PageMethod, logs.Page),
		serve(w, logstore.TailMethod, logs.Tail),
		serve(w, logstore.ChangesMethod, logs.Changes),
		serve(w, logstore.LatestMethod, func(ctx context.Context, _ struct{}) ([]presence.Change, error) { return logs.Latest(ctx) }),
		serve(w, logstore.RecordChangesMethod, func(_ context.Context, changes []presence.Change) (struct{}, error) {
			return struct{}{}, logs.RecordChanges(changes)
		}),
	)
	return w, w.Start("log-keeper", func(ctx context.Context) error {
		err := w.run(ctx)
		stop()
		closed := logs.Close()
		if errors.Is(err, errDamaged) {
			closed = logstore.Erase(config.Dir)
		}
		return stderrors.Join(err, closed)
	})
}

var errDamaged = errors.New("discarding the stored logs, which are damaged")

func serve[Request, Response any](w *Worker, method peer.Method[Request, Response], answer func(context.Context, Request) (Response, error)) (stop func()) {
	return peer.Serve(w.config.Replica.Peers(), method, func(ctx context.Context, _ domain.MemberID, request Request) (Response, error) {
		response, err := answer(ctx, request)
		if logstore.IsDamage(err) {
			w.damaged.Notify()
		}
		return response, err
	})
}

func (w *Worker) append(ctx context.Context, batch logstore.Batch) (struct{}, error) {
	defer w.waiting.Add(-1)
	if w.waiting.Add(1) > maxWaitingBatches {
		return struct{}{}, errors.New("too many logs are waiting to be stored")
	}
	err := w.logs.Append(batch)
	// Once is enough: the complaint is itself a log to store.
	if wasFailing := w.failing.Swap(err != nil); err != nil && !wasFailing {
		w.config.Logger.WarnContext(ctx, "cannot store logs", "error", err)
	}
	return struct{}{}, err
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Replica.Store().Watch(store.Settings())
	defer watch.Close()
	for sweepAt := w.config.Clock.Now(); ; {
		sweep := !w.config.Clock.Now().Before(sweepAt)
		if sweep {
			sweepAt = w.config.Clock.Now().Add(sweepEvery)
		}
		pause := sweepAt.Sub(w.config.Clock.Now())
		if err := w.clean(ctx, sweep); logstore.IsDamage(err) {
			return errDamaged
		} else if err != nil {
			w.config.Logger.DebugContext(ctx, "could not clean up the stored logs; trying again", "error", err)
			pause = retryAfter
		}
		select {
		case <-w.config.Clock.After(pause):
		case <-watch.Changed():
		case <-w.damaged:
			return errDamaged
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// clean syncs before it deletes anything, since the replica may be behind.
func (w *Worker) clean(ctx context.Context, sweep bool) (err error) {
	models := w.logs.Models()
	var changes []presence.Change
	if sweep {
		if changes, err = w.logs.Latest(ctx); err != nil {
			return err
		}
	}
	plan := func(r store.Reader) (logstore.Cleanup, error) {
		return planCleanup(r, w.logs.Budget(), models, changes)
	}
	if cleanup, err := store.Read(ctx, w.config.Replica.Store(), plan); err != nil || !cleanup.Any() {
		return err
	}
	if err := w.config.Replica.Sync(ctx); err != nil {
		return err
	}
	cleanup, err := store.Read(ctx, w.config.Replica.Store(), plan)
	if err != nil {
		return err
	}
	return w.logs.Clean(cleanup)
}

func planCleanup(r store.Reader, budget int64, logged []domain.ModelUUID, changes []presence.Change) (cleanup logstore.Cleanup, err error) {
	cluster, err := r.Cluster()
	if err != nil {
		return cleanup, err
	}
	if wanted := cluster.Settings().ModelLogsSize; wanted != budget {
		cleanup.Budget = wanted
	}
	for _, model := range logged {
		if _, err := r.Model(model); errors.Is(err, errors.NotFound) {
			cleanup.GoneModels = append(cleanup.GoneModels, model)
		}
	}
	if len(changes) == 0 {
		return cleanup, nil
	}
	machines, err := r.MachineKeys()
	for _, change := range changes {
		if _, found := slices.BinarySearchFunc(machines, change.Machine, domain.MachineKey.Compare); !found {
			cleanup.GoneMachines = append(cleanup.GoneMachines, change.Machine)
		}
	}
	return cleanup, err
}

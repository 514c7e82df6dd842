// Package logsender sends what an agent logs to the controller that it is
// attached to, in short calls. With nothing to send it does nothing.
package logsender

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/logging"
)

const (
	// batchDelay lets a burst travel in one call, and bounds the rate of calls.
	batchDelay      = 200 * time.Millisecond
	dyingBatchDelay = 10 * time.Millisecond
	callTimeout     = 10 * time.Second
)

var resendBackoff = backoff.Policy{First: batchDelay, Limit: 20 * time.Second}

// API is where the records go. It must not log.
type API interface {
	SendLogs(context.Context, *musterv1.SendLogsRequest) (*musterv1.SendLogsResponse, error)
}

// Config is what the worker needs.
type Config struct {
	// API sends the records.
	API API
	// Outbox queues the records that the agent has logged.
	Outbox *logging.Outbox
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Clock times batches and retries.
	Clock clock.Clock
	// Logger records the first failure to send a batch.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.API == nil:
		return errors.NotValidf("nil API")
	case c.Outbox == nil:
		return errors.NotValidf("nil Outbox")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine.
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
	return w, w.Start("log-sender", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	// Until it has attached, the agent may have no certificate.
	if assignment, first := w.config.Assignment(); assignment == nil {
		select {
		case <-first:
		case <-ctx.Done():
			return nil
		}
	}
	for {
		select {
		case <-w.config.Outbox.Waiting():
		case <-ctx.Done():
			return nil
		}
		if err := w.pause(ctx, w.gatherTime()); err != nil {
			return err
		}
		if err := w.deliver(ctx, w.config.Outbox.Take()); err != nil {
			return err
		}
	}
}

// gatherTime is short on a dying machine, which is released as soon as its units have run their last hooks.
func (w *Worker) gatherTime() time.Duration {
	if assignment, _ := w.config.Assignment(); assignment.GetLife() == musterv1.Life_LIFE_DYING {
		return dyingBatchDelay
	}
	return batchDelay
}

// deliver fails only when ctx ends. Meanwhile the outbox fills, and drops its oldest records.
func (w *Worker) deliver(ctx context.Context, batch []*musterv1.LogRecord) error {
	for failures := 0; len(batch) > 0; failures++ {
		_, err := loop.Call(ctx, callTimeout, w.config.API.SendLogs, &musterv1.SendLogsRequest{Records: batch})
		if err == nil {
			w.config.Outbox.Delivered(batch)
			break
		}
		if failures == 0 {
			w.config.Logger.DebugContext(ctx, "could not send logs; trying again", "error", err)
		}
		if err := w.pause(ctx, resendBackoff.Delay(failures)); err != nil {
			return err
		}
	}
	return nil
}

// pause is jittered, since a whole fleet logs the same event at once.
func (w *Worker) pause(ctx context.Context, about time.Duration) error {
	return loop.Pause(ctx, w.config.Clock, backoff.Jitter(about), nil)
}

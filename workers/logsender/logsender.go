// Package logsender sends what an agent logs to the controller that it is
// attached to, in short calls. With nothing to send it does nothing.
package logsender

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
)

const (
	// gather lets a burst travel in one call, and bounds the rate of calls.
	gather       = 200 * time.Millisecond
	longestPause = 20 * time.Second
	callTimeout  = 10 * time.Second
)

// API is where the records go. It must not log.
type API interface {
	SendLogs(context.Context, *musterv1.SendLogsRequest) (*musterv1.SendLogsResponse, error)
}

// Outbox is where they come from.
type Outbox interface {
	Waiting() <-chan struct{}
	Take() []*musterv1.LogRecord
}

// Config is what the worker needs.
type Config struct {
	API        API
	Outbox     Outbox
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	Clock      clock.Clock
	Logger     *slog.Logger
}

// Worker runs on every machine.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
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
		if err := w.pause(ctx, gather); err != nil {
			return err
		}
		if err := w.deliver(ctx, w.config.Outbox.Take()); err != nil {
			return err
		}
	}
}

// deliver fails only when ctx ends. Meanwhile the outbox fills, and drops.
func (w *Worker) deliver(ctx context.Context, batch []*musterv1.LogRecord) error {
	for pause := gather; len(batch) > 0; pause = min(2*pause, longestPause) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := w.config.API.SendLogs(call, &musterv1.SendLogsRequest{Records: batch})
		cancel()
		if err == nil {
			break
		}
		if pause == gather {
			w.config.Logger.DebugContext(ctx, "could not send logs; trying again", "error", err)
		}
		if err := w.pause(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// pause is jittered, since a whole fleet logs the same event at once.
func (w *Worker) pause(ctx context.Context, about time.Duration) error {
	return loop.Pause(ctx, w.config.Clock, about/2+rand.N(about), nil)
}

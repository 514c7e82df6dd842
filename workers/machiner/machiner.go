// Package machiner reports that its own machine has started, and marks it dead
// once it is dying and no controller.
package machiner

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
)

const callTimeout = time.Minute

// API is the calls that the worker makes.
type API interface {
	ReportStarted(context.Context, *musterv1.ReportStartedRequest) (*musterv1.ReportStartedResponse, error)
	MarkDead(context.Context, *musterv1.MarkDeadRequest) (*musterv1.MarkDeadResponse, error)
}

// Config is what the worker needs.
type Config struct {
	API        API
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	Version    string
	Hostname   string
	Base       string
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
	return w, w.Start("machiner", w.run)
}

// Action is a thing to tell the controllers.
type Action string

// The actions.
const (
	Nothing       Action = ""
	ReportStarted Action = "report started"
	MarkDead      Action = "mark dead"
)

// Next decides for an agent of the given version. assignment may be nil.
func Next(assignment *musterv1.AttachResponse, version string) Action {
	switch life := assignment.GetLife(); {
	case life == musterv1.Life_LIFE_ALIVE && assignment.GetReportedVersion() != version:
		return ReportStarted
	case life == musterv1.Life_LIFE_DYING && assignment.GetController() == nil:
		return MarkDead
	default:
		return Nothing
	}
}

func (w *Worker) run(ctx context.Context) error {
	for {
		assignment, changed := w.config.Assignment()
		err := w.do(ctx, Next(assignment, w.config.Version))
		// A refusal means that the machine has changed, and news of it is on its way.
		if err != nil && !apierror.IsAny(err, apierror.Conflict, errors.Forbidden) {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) do(ctx context.Context, action Action) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch action {
	case Nothing:
		return nil
	case ReportStarted:
		_, err = w.config.API.ReportStarted(ctx, &musterv1.ReportStartedRequest{
			Version: w.config.Version, Hostname: w.config.Hostname, Base: w.config.Base,
		})
	case MarkDead:
		_, err = w.config.API.MarkDead(ctx, &musterv1.MarkDeadRequest{})
	}
	if err == nil {
		w.config.Logger.InfoContext(ctx, "done", "action", action)
	}
	return err
}

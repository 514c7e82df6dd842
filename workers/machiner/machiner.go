// Package machiner reports that its own machine has started, and marks it dead
// once it is dying and no controller.
package machiner

import (
	"context"
	"log/slog"
	"strings"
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
	// API reports the machine as started, or as dead.
	API API
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Version is the agent's release.
	Version string
	// Hostname is the machine's name for itself, if it has one.
	Hostname string
	// Base is its operating system, such as "ubuntu@24.04", or "" if that is not known.
	Base string
	// Boot is its boot id, or "" if that is not known.
	Boot string
	// Logger records each report.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.API == nil:
		return errors.NotValidf("nil API")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Version == "":
		return errors.NotValidf("empty Version")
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
	return w, w.Start("machiner", w.run)
}

// Action is something to report to the controllers.
type Action string

// The actions.
const (
	Nothing       Action = ""
	ReportStarted Action = "report started"
	MarkDead      Action = "mark dead"
)

// Next decides for an agent of the given version and boot. assignment may be nil.
func Next(assignment *musterv1.AttachResponse, version, boot string) Action {
	switch life := assignment.GetLife(); {
	case life == musterv1.Life_LIFE_ALIVE && assignment.GetReportedVersion() != version:
		return ReportStarted
	case life == musterv1.Life_LIFE_ALIVE && assignment.ReportedBoot != nil && assignment.GetReportedBoot() != boot:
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
		action := Next(assignment, w.config.Version, w.config.Boot)
		err := w.do(ctx, action, assignment)
		// A refusal means that the machine has changed, and a new assignment is on its way.
		if err != nil && !apierror.IsAny(err, apierror.Conflict, errors.Forbidden) {
			return errors.Annotatef(err, "trying to %s", action)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) do(ctx context.Context, action Action, assignment *musterv1.AttachResponse) (err error) {
	switch action {
	case Nothing:
		return nil
	case ReportStarted:
		report := &musterv1.ReportStartedRequest{Version: w.config.Version, Hostname: w.config.Hostname, Base: w.config.Base}
		if assignment.ReportedBoot != nil {
			report.Boot = w.config.Boot
		}
		_, err = loop.Call(ctx, callTimeout, w.config.API.ReportStarted, report)
	case MarkDead:
		_, err = loop.Call(ctx, callTimeout, w.config.API.MarkDead, &musterv1.MarkDeadRequest{})
	}
	if err == nil {
		w.config.Logger.InfoContext(ctx, "reported to the controllers", "action", action)
	}
	return err
}

// BaseOf returns the base that an os-release file describes, or "".
func BaseOf(osRelease string) string {
	fields := map[string]string{}
	for line := range strings.Lines(osRelease) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = strings.Trim(value, `"'`)
	}
	if fields["ID"] == "" || fields["VERSION_ID"] == "" {
		return ""
	}
	return fields["ID"] + "@" + fields["VERSION_ID"]
}

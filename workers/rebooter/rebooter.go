// Package rebooter reboots its own machine when the assignment orders it to.
//
// The order names the boot to leave, so it is carried out once however often it is seen.
package rebooter

import (
	"context"
	stderrors "errors"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

const (
	// shutdownTimeout is how long a host has to stop the agent, once it has agreed to reboot.
	shutdownTimeout = 10 * time.Minute
	callTimeout     = 30 * time.Second
)

// Config is what the worker needs.
type Config struct {
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Attached is the same for whether the agent has a controller. Without one, the order may have been withdrawn.
	Attached func() (bool, <-chan struct{})
	// Boot is the machine's present boot.
	Boot domain.BootID
	// Lock is the machine lock, which hooks run under.
	Lock unithost.Lock
	// Reboot is [unithost.Host.Reboot].
	Reboot func(context.Context) error
	// ReportFailure tells the controllers why the machine is still up.
	ReportFailure func(context.Context, *musterv1.ReportRebootFailureRequest) (*musterv1.ReportRebootFailureResponse, error)
	// Clock times the wait for the shutdown.
	Clock clock.Clock
	// Logger records the reboot.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Attached == nil:
		return errors.NotValidf("nil Attached")
	case c.Boot == "":
		return errors.NotValidf("empty Boot")
	case c.Lock == nil:
		return errors.NotValidf("nil Lock")
	case c.Reboot == nil:
		return errors.NotValidf("nil Reboot")
	case c.ReportFailure == nil:
		return errors.NotValidf("nil ReportFailure")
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
	return w, w.Start("rebooter", w.run)
}

// Ordered reports whether a machine in the given boot is to reboot. assignment may be nil.
func Ordered(assignment *musterv1.AttachResponse, boot domain.BootID) bool {
	return assignment.GetLife() == musterv1.Life_LIFE_ALIVE && assignment.GetRebootFrom() == string(boot)
}

func (w *Worker) run(ctx context.Context) error {
	for {
		ordered, assignmentChanged, attachedChanged := w.look()
		var lock unithost.Lock
		if ordered {
			lock = w.config.Lock
		}
		select {
		case lock <- struct{}{}:
			// The lock and a withdrawal may have come together.
			if ordered, _, _ = w.look(); ordered {
				return w.reboot(ctx)
			}
			lock.Release()
		case <-assignmentChanged:
		case <-attachedChanged:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) look() (ordered bool, assignmentChanged, attachedChanged <-chan struct{}) {
	attached, attachedChanged := w.config.Attached()
	assignment, assignmentChanged := w.config.Assignment()
	return attached && Ordered(assignment, w.config.Boot), assignmentChanged, attachedChanged
}

// reboot keeps the machine lock unless it fails, so that no hook begins only to be cut short.
func (w *Worker) reboot(ctx context.Context) error {
	w.config.Logger.InfoContext(ctx, "rebooting, as an operation asks")
	err := w.config.Reboot(ctx)
	if err == nil && loop.Pause(ctx, w.config.Clock, shutdownTimeout, nil) == nil {
		err = errors.Errorf("the machine has not rebooted within %s of the request", shutdownTimeout)
	}
	if errors.Is(err, agentconfig.ErrRestart) {
		return err
	}
	w.config.Lock.Release()
	if err == nil || ctx.Err() != nil {
		return err
	}
	_, reportErr := loop.Call(ctx, callTimeout, w.config.ReportFailure, &musterv1.ReportRebootFailureRequest{Reason: err.Error()})
	return stderrors.Join(err, errors.Annotate(reportErr, "reporting that"))
}

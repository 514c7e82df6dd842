// Package uniter runs the hooks of one unit. Package unitstate decides each step, and this one takes it.
package uniter

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

var stepBackoff = backoff.Policy{First: 250 * time.Millisecond, Limit: 30 * time.Second}

// Config is what the worker needs.
type Config struct {
	// Unit and Application say which unit to run. A later one of the same name gets another worker.
	Unit        domain.UnitName
	Application domain.ApplicationUUID
	// Feed has the unit's assignment.
	Feed *unitfeed.Feed
	// API takes what the hooks did, and answers what the assignment does not.
	API musterv1connect.UnitServiceClient
	// APIAddresses returns the controllers' addresses, which hooks are told.
	APIAddresses func() []string
	// Host is shared with the machine's other units.
	Host *unithost.Host
	// Commands brings the unit's exec requests.
	Commands *unitexec.Router
	// Clock times the retries, update-status and the reports.
	Clock clock.Clock
	// Logger is the unit's.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Unit == "":
		return errors.NotValidf("empty Unit")
	case c.Application == "":
		return errors.NotValidf("empty Application")
	case c.Feed == nil:
		return errors.NotValidf("nil Feed")
	case c.API == nil:
		return errors.NotValidf("nil API")
	case c.APIAddresses == nil:
		return errors.NotValidf("nil APIAddresses")
	case c.Host == nil:
		return errors.NotValidf("nil Host")
	case c.Commands == nil:
		return errors.NotValidf("nil Commands")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs one unit. A step that fails is reported and tried again, so the
// worker stops by itself only to have the agent restart.
type Worker struct {
	loop.Worker
	config Config
	files  unitfiles.Unit
	lead   lead
	// doing is for engine-report.
	doing notify.Value[string]
	// present ends when the unit is abandoned. Unlike the loop's context, it outlasts an orderly stop.
	present context.Context
	abandon context.CancelFunc

	// The rest is the loop's own.
	commands <-chan unitexec.Request
	runner   *hookrun.Runner
	boot     unitstate.BootID
	record   unitstate.Record
	loaded   bool
	// unsaved means that record holds an outcome which the disk would not take. No step is taken until it does.
	unsaved  bool
	obstacle obstacle
	// remembered is the version of what remember last saved.
	remembered knownVersion
	// lastSequence is that of the last report.
	lastSequence uint64
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{
		config: config, files: config.Host.Files.Unit(config.Unit),
		lead: lead{api: config.API, unit: config.Unit, clock: config.Clock},
	}
	w.present, w.abandon = context.WithCancel(context.Background())
	return w, w.Start("uniter", w.run)
}

// Abandon stops the worker, and kills its hook at once. Kill gives a hook a while to finish.
func (w *Worker) Abandon() {
	w.Kill()
	w.abandon()
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	doing, _ := w.doing.Get()
	return map[string]any{"step": doing}
}

// pass is one turn of the loop: a view, and a channel that closes when it is out of date.
type pass struct {
	unitstate.View
	generation uint64
	changed    <-chan struct{}
}

func (p pass) outdated() bool {
	select {
	case <-p.changed:
		return true
	default:
		return false
	}
}

// look returns false while the agent is detached, or the unit has gone.
func (w *Worker) look() (pass, bool) {
	unit, known, changed := w.config.Feed.Unit(w.config.Unit)
	if !known || unit.Assignment.Application != w.config.Application {
		return pass{changed: changed}, false
	}
	view := unitstate.View{UnitAssignment: *unit.Assignment, Related: unit.Related, Environment: *unit.Environment}
	return pass{View: view, generation: unit.Generation, changed: changed}, true
}

// now returns a pass's view, at the present time.
func (w *Worker) now(p pass) unitstate.View {
	p.Boot, p.Now = w.boot, w.config.Clock.Now()
	return p.View
}

func (w *Worker) run(ctx context.Context) error {
	defer w.abandon()
	var stopServing func()
	w.commands, stopServing = w.config.Commands.Serve(w.config.Unit)
	defer stopServing()
	pauses := stepBackoff.Start(w.config.Clock)
	for ctx.Err() == nil {
		p, known := w.look()
		if !known {
			w.doing.Set("wait: not attached to a controller")
			select {
			case <-p.changed:
			case <-ctx.Done():
			}
			continue
		}
		switch err := w.takeStep(ctx, p); {
		case agentconfig.EndsAgent(err):
			return err
		case err == nil:
			pauses.Reset()
			w.obstacle = obstacle{}
		case ctx.Err() == nil && !p.outdated():
			w.reportObstacle(ctx, p, err)
			w.wait(ctx, p, w.config.Clock.Now().Add(backoff.Jitter(pauses.Next())))
		}
	}
	if w.unsaved {
		return w.save(w.record)
	}
	return nil
}

// wait returns when the view changes, or at a time if that is not zero, or after running a command.
func (w *Worker) wait(ctx context.Context, p pass, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		timer := w.config.Clock.NewTimer(until.Sub(w.config.Clock.Now()))
		defer timer.Stop()
		due = timer.Chan()
	}
	select {
	case request := <-w.acceptedCommands(p):
		w.runCommand(ctx, request)
	case <-due:
	case <-p.changed:
	case <-ctx.Done():
	}
}

// prepare makes sure of what every step needs: the runner, and a record that is as the disk has it.
func (w *Worker) prepare() (err error) {
	if w.runner, w.boot, err = w.config.Host.Prepare(); err != nil {
		return err
	}
	if !w.loaded {
		if w.config.Host.Records.Take(func() { w.record, err = w.files.Load() }); err != nil {
			return err
		}
		w.loaded = true
	}
	if w.unsaved {
		return w.save(w.record)
	}
	return nil
}

// save makes a record the present one, if the disk takes it.
func (w *Worker) save(record unitstate.Record) (err error) {
	if w.config.Host.Records.Take(func() { err = w.files.Save(record) }); err != nil {
		return err
	}
	w.record, w.unsaved = record, false
	return nil
}

// saveOutcome is save for a record of what has happened already, which is kept until the disk takes it.
func (w *Worker) saveOutcome(record unitstate.Record) error {
	w.record, w.unsaved = record, true
	return w.save(record)
}

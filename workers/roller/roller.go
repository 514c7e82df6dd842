// Package roller takes each rolling operation through its machines, a batch at a time, and stops it at the first task that fails.
//
// [NextBatch] and [Next] decide from a [View], and every step is stored before it has any effect, so a new leader carries on where
// the last left off. A command has an id that an agent runs once, and a reboot is ordered against one boot id.
package roller

import (
	"context"
	stderrors "errors"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// tick notices an agent, a unit or a controller coming back.
	tick = 250 * time.Millisecond
	// resync notices that a machine of a stopped operation has gone.
	resync      = time.Minute
	passTimeout = time.Minute
)

// Leader is one term of leading.
type Leader interface {
	store.Leader
	Member() domain.MemberID
	Health(domain.Membership) map[domain.MemberID]domain.Health
}

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader Leader
	// Presence says which agents are attached.
	Presence presence.Reader
	// Unreachable pings the members. Health alone can date from before a reboot.
	Unreachable func(context.Context) ([]domain.MemberID, error)
	// Relay carries commands to the agents.
	Relay Relay
	// Power switches machines off and on.
	Power Power
	// Clock times the passes, and the tasks.
	Clock clock.Clock
	// Logger records each step, and never a command or its output.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
	case c.Unreachable == nil:
		return errors.NotValidf("nil Unreachable")
	case c.Relay == nil:
		return errors.NotValidf("nil Relay")
	case c.Power == nil:
		return errors.NotValidf("nil Power")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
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
	return w, w.Start("roller", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	jobs := newBackground(ctx)
	defer jobs.running.Wait()
	defer jobs.Keep(nil)
	driver := Driver{Config: w.config, Jobs: jobs}
	watch := driver.Leader.Store().Watch(store.RollingOperations())
	defer watch.Close()
	for {
		pause := tick
		if idle, err := driver.Pass(ctx); err != nil && ctx.Err() == nil {
			driver.Logger.InfoContext(ctx, "could not go on with an operation; trying again", "error", err)
		} else if idle {
			pause = resync
		}
		timer := driver.Clock.NewTimer(pause)
		select {
		case <-timer.Chan():
		case <-watch.Changed():
		case <-jobs.ended:
		case <-ctx.Done():
		}
		if timer.Stop(); ctx.Err() != nil {
			return nil
		}
	}
}

// Driver makes the worker's passes, through one term. It starts no goroutine.
type Driver struct {
	Config
	Jobs Jobs
	// watches time the tasks that are under way. A new leader gives each its whole timeout again.
	watches map[taskKey]stopwatch
}

// Pass takes one step of each task that has one, and reports whether every operation has ended or stopped. One's failure does not hold up the rest.
func (d *Driver) Pass(ctx context.Context) (idle bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	views, err := store.Read(ctx, d.Leader.Store(), readViews)
	if err != nil {
		return false, errors.Annotate(err, "reading the operations")
	}
	d.time(views)
	wanted, results := map[JobID]bool{}, d.Jobs.Results()
	for _, view := range views {
		view.Results = results
		err = stderrors.Join(err, errors.Annotatef(d.advance(ctx, view, wanted), "operation %d", view.ID))
	}
	if err == nil {
		// After a failure, a result may not have been stored yet.
		d.Jobs.Keep(wanted)
	}
	return err == nil && !slices.ContainsFunc(views, func(v View) bool { return !v.Status(v.Tasks).Ended() }), err
}

func (d *Driver) advance(ctx context.Context, view View, wanted map[JobID]bool) (err error) {
	if err := d.observe(ctx, &view); err != nil {
		return err
	}
	for _, task := range view.Tasks {
		if task.Status.Ended() {
			continue
		}
		step := Next(view, task)
		if command := step.Run; command != nil {
			wanted[command.Job()] = true
			d.Jobs.Start(command.Job(), send(d.Relay, *command))
		}
		if call := step.Power; call != nil {
			wanted[call.Job] = true
			d.Jobs.Start(call.Job, d.callCloud(*call))
		}
		if step.Change != nil {
			err = stderrors.Join(err, d.commit(ctx, view, task, *step.Change))
		}
	}
	if batch := NextBatch(view); len(batch) > 0 && err == nil {
		_, err = store.Do(ctx, d.Leader, store.BeginTasks{Model: view.Model, Operation: view.ID, Tasks: batch})
	}
	return err
}

func (d *Driver) commit(ctx context.Context, view View, task domain.Task, change store.AdvanceTask) error {
	if _, err := store.Do(ctx, d.Leader, change); err != nil {
		return err
	}
	logger := d.Logger.With("model", view.Model, "operation", view.ID, "kind", view.Kind, "machine", task.Machine)
	switch step := change.Progress.Step; {
	case change.Status == domain.TaskFailed:
		logger.WarnContext(ctx, "a task failed, which stops its operation", "reason", change.Reason)
	case change.Status.Ended():
		logger.InfoContext(ctx, "a task ended", "status", change.Status)
	case step != task.Progress.Step && step != domain.StepWait:
		logger.InfoContext(ctx, "a task took a step", "step", step.Name(view.Kind))
	}
	return nil
}

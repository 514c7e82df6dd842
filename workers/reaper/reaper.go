// Package reaper finishes the removals that a machine's own agent cannot. It takes
// each unwanted controller that has no vote out of raft, and then out of its role.
// It also marks dead any other dying machine whose agent never started or is down,
// or whose removal was forced.
package reaper

import (
	"context"
	stderrors "errors"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// resync notices an agent going down, which raises no event.
	resync          = time.Second
	presenceTimeout = 10 * time.Second
	// restFactor is how many times longer than a pass the pause after it is, up to resync.
	restFactor = 3
)

// Leader is this controller's raft leadership, for one term.
type Leader interface {
	store.Leader
	Drop(ctx context.Context, member domain.MemberID, from uint64) error
}

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader Leader
	// Presence says which dying machines have an agent that is down.
	Presence presence.Reader
	// Clock times the pauses between passes.
	Clock clock.Clock
	// Logger records what each pass did.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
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
	return w, w.Start("reaper", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Controllers(), store.DyingMachines())
	defer watch.Close()
	for {
		began := w.config.Clock.Now()
		sweep, err := Pass(ctx, w.config.Leader, w.config.Presence)
		switch {
		case err != nil:
			// Most often the peergrouper changed the configuration first.
			w.config.Logger.InfoContext(ctx, "could not finish removing machines; trying again", "error", err)
		case sweep.Drop != "" || len(sweep.EndRoles)+len(sweep.MarkDead) > 0:
			w.config.Logger.InfoContext(ctx, "swept", "dropped", sweep.Drop, "roles-ended", len(sweep.EndRoles), "marked-dead", len(sweep.MarkDead))
		}
		// A pass reads every dying machine. While thousands are being removed the watch
		// fires all the time, so part of the pause ignores it.
		rest := min(restFactor*w.config.Clock.Now().Sub(began), resync)
		_ = loop.Pause(ctx, w.config.Clock, rest, nil)
		if err := loop.Pause(ctx, w.config.Clock, resync-rest, watch.Changed()); err != nil {
			return err
		}
	}
}

// Pass observes, decides, and sweeps once. One machine's failure does not stop the rest.
func Pass(ctx context.Context, leader Leader, agents presence.Reader) (Sweep, error) {
	var view View
	err := leader.Store().View(ctx, func(r store.Reader) (err error) {
		if view.Controllers, err = r.Controllers(); err != nil {
			return err
		}
		if view.Dying, err = r.Dying(); err != nil {
			return err
		}
		units, err := r.DyingUnits()
		view.HasUnits = map[domain.MachineKey]bool{}
		for _, unit := range units {
			view.HasUnits[unit.MachineKey()] = true
		}
		return err
	})
	if err != nil {
		return Sweep{}, errors.Annotate(err, "reading the dying machines")
	}
	view.Absent, err = absent(ctx, agents, view.Dying)

	sweep, errs := Next(view), []error{err}
	if sweep.Drop != "" {
		errs = append(errs, leader.Drop(ctx, sweep.Drop, view.Membership.Index))
	}
	for _, machine := range sweep.EndRoles {
		_, err := store.Do(ctx, leader, store.ReapController{Machine: machine})
		errs = append(errs, err)
	}
	if len(sweep.MarkDead) > 0 {
		_, err := store.Do(ctx, leader, store.ReapMachines{Machines: sweep.MarkDead})
		errs = append(errs, err)
	}
	return sweep, stderrors.Join(errs...)
}

func absent(ctx context.Context, agents presence.Reader, dying []domain.Machine) (map[domain.MachineKey]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, presenceTimeout)
	defer cancel()
	var awaited []domain.MachineKey
	for _, machine := range dying {
		if needsAgent(machine) {
			awaited = append(awaited, machine.Key)
		}
	}
	return presence.AbsentAmong(ctx, agents, awaited)
}

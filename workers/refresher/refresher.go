// Package refresher takes each refresh in batches through its application's units, by number,
// and stops it at the first unit that does not return to active.
package refresher

import (
	"context"
	stderrors "errors"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// resync notices a batch ending, and an agent going down.
	resync      = 500 * time.Millisecond
	passTimeout = time.Minute
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which machines have an agent that is down.
	Presence presence.Reader
	// Clock times the passes, and how long a batch has taken.
	Clock clock.Clock
	// Logger records each batch, and how each refresh ends.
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
	driver Driver
}

// Driver makes the worker's passes.
type Driver struct {
	Config
	// since is when this leader first saw each batch. A new leader gives a batch its whole timeout again.
	since map[batch]time.Time
}

type batch struct {
	application domain.ApplicationKey
	round       int
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{driver: Driver{Config: config}}
	return w, w.Start("refresher", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	d := &w.driver
	watch := d.Leader.Store().Watch(store.Roster())
	defer watch.Close()
	for {
		err := d.Pass(ctx)
		if err != nil && ctx.Err() == nil {
			d.Logger.InfoContext(ctx, "could not go on with a refresh; trying again", "error", err)
		}
		if err == nil && len(d.since) == 0 {
			select {
			case <-watch.Changed():
			case <-ctx.Done():
				return nil
			}
		} else if err := loop.Pause(ctx, d.Clock, resync, nil); err != nil {
			return err
		}
	}
}

// Pass takes one step of each refresh that is under way. One's failure does not stop the rest.
func (d *Driver) Pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	views, err := store.Read(ctx, d.Leader.Store(), readRefreshes)
	if err != nil {
		return errors.Annotate(err, "reading the refreshes")
	}
	now, before := d.Clock.Now(), d.since
	d.since = map[batch]time.Time{}
	for _, view := range views {
		current := batch{view.application, view.Refresh.Round}
		since, seen := before[current]
		if !seen {
			since = now
		}
		d.since[current], view.Waited = since, now.Sub(since)
		err = stderrors.Join(err, d.step(ctx, current, view.View))
	}
	return err
}

func (d *Driver) step(ctx context.Context, current batch, view View) (err error) {
	machines := lists.Map(slices.Concat(view.Turn, view.Next), func(unit domain.UnitContext) domain.MachineKey { return unit.Machine.Key })
	if view.Absent, err = presence.AbsentAmong(ctx, d.Presence, machines); err != nil {
		return err
	}
	name := current.application.Name
	switch step := Next(view); {
	case step.Stop != "":
		d.Logger.WarnContext(ctx, "stopping a refresh", "application", name, "reason", step.Stop)
		_, err = store.Do(ctx, d.Leader, store.StopRefresh{Application: current.application, Round: current.round, Reason: step.Stop})
	case step.Advance:
		d.Logger.InfoContext(ctx, "advancing a refresh", "application", name, "next", domain.JoinIDs(step.Units))
		_, err = store.Do(ctx, d.Leader, store.AdvanceRefresh{Application: current.application, Round: current.round, Units: step.Units})
	}
	return errors.Annotatef(err, "refreshing %s", name)
}

type refreshView struct {
	application domain.ApplicationKey
	View
}

func readRefreshes(r store.Reader) (views []refreshView, _ error) {
	applications, err := r.Refreshing()
	if err != nil {
		return nil, err
	}
	for _, application := range applications {
		units, err := r.Units(application.Key)
		if err != nil {
			return nil, err
		}
		view, target := refreshView{application.Key, View{Refresh: *application.Refresh}}, application.Charm.Stamp()
		var turn, next []domain.Unit
		for _, unit := range units {
			switch {
			case unit.Life != domain.Alive:
			case slices.Contains(view.Refresh.Turn, unit.Key.Name):
				turn = append(turn, unit)
			case len(next) < view.Refresh.Batch && unit.Charm.Stamp() != target:
				next = append(next, unit)
			}
		}
		contexts, err := r.UnitContexts(slices.Concat(turn, next))
		if err != nil {
			return nil, err
		}
		view.Turn, view.Next = contexts[:len(turn)], contexts[len(turn):]
		views = append(views, view)
	}
	return views, nil
}

// Package peergrouper moves raft's configuration toward the wanted one, a step
// at a time, and says what each wait is for. It also orders replacements for
// controllers that stay unreachable, and makes way for maintenance.
//
// [Next] is the whole policy. The worker only observes, and takes each step
// against the configuration that it was planned from.
package peergrouper

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// tick notices silence, which raises no event.
const tick = 500 * time.Millisecond

// stepRetries follow a step that failed, most often for being out of date.
var stepRetries = backoff.Policy{First: 50 * time.Millisecond, Limit: 10 * tick}

// Leader is one term of leading.
type Leader interface {
	store.Leader
	Member() domain.MemberID
	Health(domain.Membership) map[domain.MemberID]domain.Health
	HealthChanged() <-chan struct{}
	AddLearner(ctx context.Context, member domain.MemberID, from uint64) error
	Promote(ctx context.Context, member domain.MemberID, from uint64) error
	Demote(ctx context.Context, member domain.MemberID, from uint64) error
	Drop(ctx context.Context, member domain.MemberID, from uint64) error
	HandOver(ctx context.Context, to domain.MemberID) error
}

// Config is what the worker needs.
type Config struct {
	// Leader reads the state and changes raft's configuration, for as long as this controller leads.
	Leader Leader
	// Clock times the pauses between passes, and each maintenance.
	Clock clock.Clock
	// Logger records each step, with its reason.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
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
	return w, w.Start("peergrouper", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Controllers())
	defer watch.Close()
	stopwatch := NewStopwatch(w.config.Clock)
	for retries := stepRetries.Start(w.config.Clock); ; {
		healthChanged := w.config.Leader.HealthChanged()
		step, err := Pass(ctx, w.config.Leader, stopwatch)
		next := tick
		if err != nil {
			w.config.Logger.InfoContext(ctx, "could not change the controllers; trying again", "action", step.Action, "error", err)
			next = retries.Next()
		} else {
			retries.Reset()
			if step.Reason != "" && step.Action != Wait {
				w.config.Logger.InfoContext(ctx, string(step.Action), "reason", step.Reason)
			}
		}
		select {
		case <-watch.Changed():
		case <-healthChanged:
		case <-w.config.Clock.After(next):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// Pass observes, decides, and takes one step.
func Pass(ctx context.Context, leader Leader, stopwatch *Stopwatch) (Step, error) {
	view, err := observe(ctx, leader, stopwatch)
	if err != nil {
		return Step{}, err
	}
	step, from := Next(view), view.Membership.Index
	switch step.Action {
	case Wait:
		notes := Notes(view, step)
		if slices.ContainsFunc(view.Machines, func(m domain.Controller) bool { return m.Controller.Note != notes[m.Key.ID] }) {
			_, err = store.Do(ctx, leader, store.NoteControllers{Notes: notes})
		}
	case AddLearner:
		err = leader.AddLearner(ctx, step.Member, from)
	case Promote:
		err = leader.Promote(ctx, step.Member, from)
	case Demote:
		err = leader.Demote(ctx, step.Member, from)
	case DropOrphan:
		err = leader.Drop(ctx, step.Member, from)
	case HandOver:
		err = leader.HandOver(ctx, step.Member)
	case OrderReplacement:
		_, err = store.Do(ctx, leader, store.OrderReplacement{For: step.Machine})
	case CompleteReplacement, CancelReplacement:
		_, err = store.Do(ctx, leader, store.SettleReplacement{Replacement: step.Machine, TakeOver: step.Action == CompleteReplacement})
	case ClearMaintenance, CountMaintenance:
		machine, _ := view.ByID(step.Machine)
		command := store.AdvanceMaintenance{Machine: step.Machine, Stamp: machine.Controller.Maintenance.Stamp, Clear: step.Action == ClearMaintenance}
		if !command.Clear {
			command.Spent = view.Spent[step.Machine]
		}
		_, err = store.Do(ctx, leader, command)
	default:
		err = errors.Errorf("unknown action %q", step.Action)
	}
	return step, err
}

func observe(ctx context.Context, leader Leader, stopwatch *Stopwatch) (View, error) {
	view := View{Leader: leader.Member()}
	err := leader.Store().View(ctx, func(r store.Reader) (err error) {
		if view.Controllers, err = r.Controllers(); err != nil {
			return err
		}
		view.Health, view.Spent = leader.Health(view.Membership), stopwatch.read(view.Machines)
		if slices.ContainsFunc(view.servers(), func(s server) bool { return s.lost }) {
			spares, err := r.HasSpares(view.Cluster)
			view.NoSpares = !spares
			return err
		}
		return nil
	})
	return view, err
}

// Package carotator takes a rotation of the CA through its phases. Agents and clients
// move by themselves; it ends each phase once nobody is left to wait for.
package carotator

import (
	"context"
	"log/slog"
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
	// resync notices that the last machine has moved, or gone down. A watch would wake for each of a fleet.
	resync      = time.Second
	passTimeout = time.Minute
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which machines have an agent that is down.
	Presence presence.Reader
	// Clock times the passes.
	Clock clock.Clock
	// Logger records each phase, and who is left behind.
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
	return w, w.Start("ca-rotator", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Settings())
	defer watch.Close()
	for {
		underWay, err := w.pass(ctx)
		if err != nil && ctx.Err() == nil {
			w.config.Logger.InfoContext(ctx, "could not go on with the rotation of the CA; trying again", "error", err)
		}
		var again <-chan time.Time
		if underWay || err != nil {
			again = w.config.Clock.After(resync)
		}
		select {
		case <-watch.Changed():
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) pass(ctx context.Context) (underWay bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	view, err := store.Read(ctx, w.config.Leader.Store(), readView)
	if err != nil || !view.UnderWay() {
		return false, err
	}
	started := lists.Filter(view.Awaited, func(h domain.NamedHolder) bool { return h.Started })
	machines := lists.Map(started, func(h domain.NamedHolder) domain.MachineKey { return h.Machine })
	if view.Absent, err = presence.AbsentAmong(ctx, w.config.Presence, machines); err != nil {
		return true, err
	}
	advance, leave := Next(view)
	if !advance {
		return true, nil
	}
	w.config.Logger.InfoContext(ctx, "ending a phase of the CA's rotation", "phase", view.Phase,
		"without", lists.Abridge(lists.Map(leave, domain.NamedHolder.Name), ", ", 20))
	_, err = store.Do(ctx, w.config.Leader, store.AdvanceRotation{To: view.To, Phase: view.Phase, Leave: lists.Map(leave, domain.NamedHolder.ID)})
	return true, err
}

func readView(r store.Reader) (view View, err error) {
	if view.RotationProgress, err = r.RotationProgress(); err != nil {
		return view, err
	}
	membership, err := r.Membership()
	view.Voters = membership.Voters()
	return view, err
}

// Package leadership runs on the raft leader. It tells units whether they lead their
// applications, and moves the lead from a unit that has gone or whose agent is down.
package leadership

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// resync notices an agent going down and a promise running out, which raise no event.
	resync = time.Second
	// restFactor is how many times longer than a pass the pause after it is, up to longestRest.
	restFactor  = 20
	longestRest = 3 * time.Second
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader leadership.Leader
	// Peers brings the questions that units put to any controller.
	Peers *peer.Network
	// Presence says which agents are attached.
	Presence presence.Reader
	// Clock times the promises, and the pauses between passes.
	Clock clock.Clock
	// Logger records each move.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Peers == nil:
		return errors.NotValidf("nil Peers")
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
	return w, w.Start("leadership", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	c := w.config
	watch := c.Leader.Store().Watch(store.Roster())
	defer watch.Close()
	keeper, err := leadership.NewKeeper(ctx, c.Leader, c.Presence, c.Clock)
	if err != nil {
		return err
	}
	defer peer.Serve(c.Peers, leadership.ConfirmMethod, func(ctx context.Context, _ domain.MemberID, question leadership.Question) (bool, error) {
		return keeper.Confirm(ctx, question)
	})()
	for ctx.Err() == nil {
		began := c.Clock.Now()
		outcome, err := keeper.Pass(ctx)
		for _, move := range outcome.Moved {
			c.Logger.InfoContext(ctx, "moved the lead", "model", move.Application.Model, "application", move.Application.Name, "to", move.To)
		}
		if err != nil && ctx.Err() == nil {
			// A restart would begin every promise again.
			c.Logger.InfoContext(ctx, "could not check every application's leader; trying again", "error", err)
		}
		if err == nil && outcome.Applications == 0 {
			select {
			case <-watch.Changed():
			case <-ctx.Done():
			}
			continue
		}
		// While thousands of units are being added the watch fires all the time, so part of the pause ignores it.
		rest := min(restFactor*c.Clock.Now().Sub(began), longestRest)
		_ = loop.Pause(ctx, c.Clock, rest, nil)
		_ = loop.Pause(ctx, c.Clock, resync-rest, watch.Changed())
	}
	return ctx.Err()
}

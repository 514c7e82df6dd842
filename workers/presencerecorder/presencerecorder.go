// Package presencerecorder notes when agents go down and come back, for their
// status logs. It tells every controller's log store, and never raft: a fleet
// that disconnects costs one call to each controller.
package presencerecorder

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/logstore"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/presence"
	"github.com/muster-ha/muster/internal/replica"
	"github.com/muster-ha/muster/internal/store"
)

const (
	// A pass looks at every agent, so a large fleet is looked at less often.
	shortestInterval = time.Second
	intervalPerAgent = 500 * time.Microsecond
	callTimeout      = 3 * time.Second
	// silentAfter is when status, too, shows a controller as down.
	silentAfter = 2 * time.Second
)

// Leader is one term of leading.
type Leader interface {
	Health(domain.Membership) map[domain.MemberID]domain.Health
}

// Presence tells which agents are down.
type Presence interface {
	Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error)
}

// Config is what the worker needs.
type Config struct {
	Replica  *replica.Replica
	Leader   Leader
	Presence Presence
	Clock    clock.Clock
	Logger   *slog.Logger
}

// Worker runs on the leader.
type Worker struct {
	loop.Worker
	config Config
	// Each is nil until it has been read.
	running, down machines
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{config: config}
	return w, w.Start("presence-recorder", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Replica.Store().Watch(store.AnyProvisioning())
	defer watch.Close()
	for {
		// The pause comes first, since a new leader has more pressing work.
		if err := loop.Pause(ctx, w.config.Clock, max(shortestInterval, time.Duration(len(w.running))*intervalPerAgent), nil); err != nil {
			return err
		}
		changed, all := watch.Take()
		controllers, err := store.Read(ctx, w.config.Replica.Store(), func(r store.Reader) (domain.Controllers, error) {
			if err := w.followMachines(r, changed, all); err != nil {
				return domain.Controllers{}, err
			}
			return r.Controllers()
		})
		if err != nil {
			return err
		}
		if err := w.pass(ctx, controllers); err != nil {
			w.config.Logger.DebugContext(ctx, "will look again", "error", err)
		}
	}
}

func (w *Worker) followMachines(r store.Reader, changed []domain.MachineKey, all bool) error {
	if all || w.running == nil {
		keys, err := r.Running()
		w.running = make(machines, len(keys))
		for _, key := range keys {
			w.running[key] = true
		}
		return err
	}
	for _, key := range changed {
		switch machine, err := r.Machine(key); {
		case err != nil && domain.RefusalOf(err) != domain.NotFound:
			return err
		case machine.Started() && machine.Life != domain.Dead:
			w.running[key] = true
		default:
			delete(w.running, key)
			delete(w.down, key)
		}
	}
	return nil
}

var errNoStore = errors.New("no controller's log store answers")

func (w *Worker) pass(ctx context.Context, controllers domain.Controllers) error {
	members := controllers.Membership.Members
	if w.down == nil {
		shares := logstore.AskAll(ctx, w.config.Replica, members, callTimeout, logstore.LatestMethod, func(domain.MemberID) struct{} { return struct{}{} })
		if len(shares) == 0 {
			return errNoStore
		}
		w.down = downOnRecord(shares)
	}
	seen, err := w.observe(ctx, controllers)
	if err != nil {
		return err
	}
	changes := seen.changes(w.config.Clock.Now())
	if len(changes) == 0 {
		return nil
	}
	told := logstore.AskAll(ctx, w.config.Replica, members, callTimeout, logstore.NoteMethod, func(domain.MemberID) []logstore.Change { return changes })
	if len(told) == 0 {
		return errNoStore
	}
	for _, change := range changes {
		w.down[change.Machine] = change.Down
	}
	return nil
}

func (w *Worker) observe(ctx context.Context, controllers domain.Controllers) (seen view, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	seen = view{running: w.running, down: w.down, silent: machines{}, rolls: map[domain.ModelUUID]presence.Roll{}}
	for member, health := range w.config.Leader.Health(controllers.Membership) {
		if machine, found := controllers.ByMember(member); found {
			seen.silent[machine.Key] = !health.Reachable && health.Silence >= silentAfter
		}
	}
	for machine := range w.running {
		if _, asked := seen.rolls[machine.Model]; !asked {
			if seen.rolls[machine.Model], err = w.config.Presence.Roll(ctx, machine.Model, nil); err != nil {
				return seen, err
			}
		}
	}
	return seen, nil
}

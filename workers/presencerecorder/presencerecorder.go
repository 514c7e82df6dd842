// Package presencerecorder keeps every controller's log store up to date with
// when each agent last went down or came back, for status logs and for the next
// leader. It never writes to raft: a fleet that disconnects costs one call to
// each controller.
package presencerecorder

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// A pass looks at every agent, so a large fleet is looked at less often.
	shortestInterval = time.Second
	intervalPerAgent = 500 * time.Microsecond
	callTimeout      = 3 * time.Second
)

// Leader is one term of leading.
type Leader interface {
	Health(domain.Membership) map[domain.MemberID]domain.Health
}

// Config is what the worker needs.
type Config struct {
	// Replica reads the state, and reaches the controllers' log stores.
	Replica *replica.Replica
	// Leader says which controllers can be reached.
	Leader Leader
	// Presence is the source of what is recorded.
	Presence presence.Reader
	// Clock times the pauses between passes.
	Clock clock.Clock
	// Logger records the passes that fail.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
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
	// running is nil until it has been read.
	running machines
	// stored is what the log store of each reachable member is known to hold.
	stored map[domain.MemberID]lastChanges
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, stored: map[domain.MemberID]lastChanges{}}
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
			w.config.Logger.DebugContext(ctx, "could not read which agents are down; trying again", "error", err)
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
		case err != nil && !errors.Is(err, errors.NotFound):
			return err
		case machine.Started() && machine.Life != domain.Dead:
			w.running[key] = true
		default:
			delete(w.running, key)
			for _, stored := range w.stored {
				delete(stored, key)
			}
		}
	}
	return nil
}

func (w *Worker) pass(ctx context.Context, controllers domain.Controllers) error {
	seen, err := w.observe(ctx)
	if err != nil {
		return err
	}
	w.readStores(ctx, controllers.Membership)
	lacking := map[domain.MemberID][]presence.Change{}
	var behind []domain.MemberID
	for member, stored := range w.stored {
		if lacking[member] = seen.lackingFrom(stored); len(lacking[member]) > 0 {
			behind = append(behind, member)
		}
	}
	updated := peer.AskWithin(ctx, callTimeout, behind, func(ctx context.Context, member domain.MemberID) (struct{}, error) {
		return peer.Call(ctx, w.config.Replica.Peers(), member, logstore.RecordChangesMethod, lacking[member])
	})
	for member := range updated {
		w.stored[member].add(lacking[member])
	}
	return nil
}

// readStores forgets the members that cannot be reached, and asks those that
// have become reachable what they have stored.
func (w *Worker) readStores(ctx context.Context, membership domain.Membership) {
	health := w.config.Leader.Health(membership)
	maps.DeleteFunc(w.stored, func(member domain.MemberID, _ lastChanges) bool { return !health[member].Reachable })
	unread := slices.DeleteFunc(membership.IDs(), func(member domain.MemberID) bool { return !health[member].Reachable || w.stored[member] != nil })
	for member, latest := range peer.AskWithin(ctx, callTimeout, unread, logstore.LatestMethod.With(w.config.Replica.Peers(), struct{}{})) {
		w.stored[member] = lastChanges{}
		w.stored[member].add(latest)
	}
}

func (w *Worker) observe(ctx context.Context) (seen view, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	seen = view{running: w.running, snapshots: map[domain.ModelUUID]presence.Snapshot{}}
	for machine := range w.running {
		if _, asked := seen.snapshots[machine.Model]; !asked {
			if seen.snapshots[machine.Model], err = w.config.Presence.Snapshot(ctx, machine.Model, nil); err != nil {
				return seen, err
			}
		}
	}
	return seen, nil
}

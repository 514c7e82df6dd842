// Package rollout takes the controllers through an upgrade: it lets each
// restart in turn, and when all run the new release it makes that the
// cluster's own. It also forgets the binaries that nothing refers to.
package rollout

import (
	"context"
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
	// tick notices a member's return, which raises no event.
	tick = 250 * time.Millisecond
	// resync notices that the last machine has finished booting.
	resync      = time.Minute
	passTimeout = time.Minute
)

// Leader is one term of leading.
type Leader interface {
	store.Leader
	Member() domain.MemberID
	Health(domain.Membership) map[domain.MemberID]domain.Health
	HandOver(ctx context.Context, to domain.MemberID) error
}

// Presence tells which agents are attached.
type Presence interface {
	Snapshot(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Snapshot, error)
}

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader Leader
	// Presence says which controllers' agents can be given an order.
	Presence Presence
	// Unreachable pings the members. Health alone can date from before a restart.
	Unreachable func(context.Context) ([]domain.MemberID, error)
	// Running asks a member for its release, which may be one on trial.
	Running func(context.Context, domain.MemberID) (string, error)
	// Clock times the pauses between passes.
	Clock clock.Clock
	// Logger records the upgrade's progress.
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
	case c.Running == nil:
		return errors.NotValidf("nil Running")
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
	return w, w.Start("rollout", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Controllers(), store.Settings())
	defer watch.Close()
	for {
		pause := tick
		if settled, err := w.pass(ctx); err != nil && ctx.Err() == nil {
			w.config.Logger.InfoContext(ctx, "could not advance the upgrade; trying again", "error", err)
		} else if settled {
			pause = resync
		}
		if err := loop.Pause(ctx, w.config.Clock, pause, watch.Changed()); err != nil {
			return err
		}
	}
}

// pass observes, decides, and takes one step.
func (w *Worker) pass(ctx context.Context) (settled bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	leader := w.config.Leader
	controllers, err := store.Read(ctx, leader.Store(), store.Reader.Controllers)
	if err != nil {
		return false, err
	}
	upgrade := controllers.Cluster.Upgrade
	machines, _ := behind(controllers)
	noUpgrade := len(machines) == 0 && upgrade.Version == "" && upgrade.UpgradeProgress == (domain.UpgradeProgress{})
	if controllers.Cluster.Destroying || noUpgrade {
		return true, w.prune(ctx)
	}
	v, err := w.observe(ctx, controllers)
	if err != nil {
		return false, err
	}
	step := next(v)
	if step.finish {
		finish := store.FinishUpgrade{Round: upgrade.Round}
		// A migration that fails in the log would stop every replica, at every start.
		if _, err = store.Try(leader.Store(), w.config.Clock.Now(), finish); err == nil {
			w.config.Logger.InfoContext(ctx, "every controller runs the release", "version", upgrade.Version, "format", upgrade.Format)
			_, err = store.Do(ctx, leader, finish)
			return false, err
		}
		step = wait("cannot finish: %v", err)
	}
	switch {
	case step.handOver != "":
		w.config.Logger.InfoContext(ctx, "handing over, to be upgraded", "to", step.handOver)
		return false, leader.HandOver(ctx, step.handOver)
	case step.progress != upgrade.UpgradeProgress:
		w.config.Logger.InfoContext(ctx, "upgrading", "turn", step.progress.Turn, "note", step.progress.Note)
		_, err = store.Do(ctx, leader, store.AdvanceUpgrade{Round: upgrade.Round, Progress: step.progress})
		return false, err
	default:
		return false, nil
	}
}

func (w *Worker) observe(ctx context.Context, controllers domain.Controllers) (view, error) {
	v := view{
		Controllers: controllers, leader: w.config.Leader.Member(),
		healthy: map[domain.MemberID]bool{}, attached: map[domain.MachineID]bool{},
	}
	ids := lists.Map(controllers.Machines, func(m domain.Controller) domain.MachineID { return m.Key.ID })
	snapshot, err := w.config.Presence.Snapshot(ctx, controllers.Cluster.ControllerModel, ids)
	if err != nil {
		return v, err
	}
	silent, err := w.config.Unreachable(ctx)
	for member, health := range w.config.Leader.Health(controllers.Membership) {
		v.healthy[member] = health.CaughtUp && !slices.Contains(silent, member)
	}
	for _, id := range ids {
		v.attached[id] = snapshot.Of(id) == presence.Attached
	}
	if holder, found := v.ByID(v.Cluster.Upgrade.Turn); found && v.healthy[holder.Member()] {
		// One that does not answer keeps its turn, and is asked again.
		v.holderRuns, _ = w.config.Running(ctx, holder.Member())
	}
	return v, err
}

func (w *Worker) prune(ctx context.Context) error {
	unneeded, err := store.Read(ctx, w.config.Leader.Store(), store.Reader.UnneededBinaries)
	if err == nil && len(unneeded) > 0 {
		_, err = store.Do(ctx, w.config.Leader, store.PruneBinaries{})
	}
	return err
}

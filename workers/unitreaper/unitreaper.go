// Package unitreaper deletes the dying units that their own agent cannot finish: those whose
// machine is dead, down or never started, and those whose forced removal is taking too long.
// It does the same for the dying relations that units cannot leave.
package unitreaper

import (
	"cmp"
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
	// resync notices an agent going down, which raises no event.
	resync      = time.Second
	passTimeout = time.Minute
	// restFactor is how many times longer than a pass the pause after it is, up to resync.
	restFactor = 3
	// batchSize keeps a command short, since a replica applies nothing else meanwhile.
	batchSize = 1000
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which machines have an agent that is down.
	Presence presence.Reader
	// Clock times the passes, and how long a forced removal has waited.
	Clock clock.Clock
	// Logger records the units that are deleted.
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
	sweeper Sweeper
}

// Sweeper makes the worker's passes.
type Sweeper struct {
	Config
	forcedUnits     firstSeen[domain.UnitKey]
	forcedRelations firstSeen[domain.RelationKey]
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{sweeper: Sweeper{Config: config}}
	return w, w.Start("unit-reaper", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	s := &w.sweeper
	watch := s.Leader.Store().Watch(store.Roster())
	defer watch.Close()
	for {
		began := s.Clock.Now()
		if err := s.Pass(ctx); err != nil && ctx.Err() == nil {
			s.Logger.InfoContext(ctx, "could not finish removing units and relations; trying again", "error", err)
		}
		// While thousands of units are being removed the watch fires all the time, so part of the pause ignores it.
		rest := min(restFactor*s.Clock.Now().Sub(began), resync)
		_ = loop.Pause(ctx, s.Clock, rest, nil)
		if err := loop.Pause(ctx, s.Clock, resync-rest, watch.Changed()); err != nil {
			return err
		}
	}
}

// Pass observes, decides, and sweeps once.
func (s *Sweeper) Pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	return stderrors.Join(s.sweepUnits(ctx), s.sweepRelations(ctx))
}

func (s *Sweeper) sweepUnits(ctx context.Context) error {
	dying, err := store.Read(ctx, s.Leader.Store(), readDying)
	if err != nil {
		return errors.Annotate(err, "reading the dying units")
	}
	s.timeForced(dying)
	awaited := lists.Filter(dying, func(d Dying) bool { return Reason(d) == "" })
	// Without an answer, the units that need none still go.
	absent, presenceErr := presence.AbsentAmong(ctx, s.Presence, lists.Map(awaited, func(d Dying) domain.MachineKey { return d.Machine.Key }))
	for i, d := range dying {
		dying[i].Absent = absent[d.Machine.Key]
	}
	for batch := range slices.Chunk(lists.Filter(dying, func(d Dying) bool { return Reason(d) != "" }), batchSize) {
		reap := store.ReapUnits{Units: lists.Map(batch, func(d Dying) domain.UnitKey { return d.Unit.Key })}
		if _, err := store.Do(ctx, s.Leader, reap); err != nil {
			return stderrors.Join(presenceErr, err)
		}
		s.logReaped(ctx, batch)
	}
	return presenceErr
}

// logReaped writes one line for the units of a machine that went for one reason.
func (s *Sweeper) logReaped(ctx context.Context, reaped []Dying) {
	type group struct {
		machine domain.MachineKey
		reason  string
	}
	var groups []group
	names := map[group][]string{}
	for _, d := range reaped {
		g := group{d.Machine.Key, Reason(d)}
		if names[g] == nil {
			groups = append(groups, g)
		}
		names[g] = append(names[g], string(d.Unit.Key.Name))
	}
	for _, g := range groups {
		s.Logger.InfoContext(ctx, "removed units without their last hooks", "model", g.machine.Model, "machine", g.machine.ID,
			"units", lists.Abridge(names[g], ", ", domain.MostUnitsNamed), "reason", g.reason)
	}
}

// readDying keeps the units of a machine together, so that a batch touches few machines.
func readDying(r store.Reader) ([]Dying, error) {
	units, err := r.DyingUnits()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(units, func(a, b domain.Unit) int {
		return cmp.Or(cmp.Compare(a.Key.Model, b.Key.Model), cmp.Compare(a.Machine, b.Machine))
	})
	dying := make([]Dying, len(units))
	var machine domain.Machine
	for i, unit := range units {
		if machine.Key != unit.MachineKey() {
			if machine, err = r.Machine(unit.MachineKey()); err != nil {
				return nil, err
			}
		}
		dying[i] = Dying{Unit: unit, Machine: machine}
	}
	return dying, nil
}

// timeForced fills in ForcedFor.
func (s *Sweeper) timeForced(dying []Dying) {
	forced := lists.Filter(dying, func(d Dying) bool { return d.Unit.Forced })
	forcedFor := s.forcedUnits.observe(s.Clock.Now(), lists.Map(forced, func(d Dying) domain.UnitKey { return d.Unit.Key }))
	for i, d := range dying {
		dying[i].ForcedFor = forcedFor[d.Unit.Key]
	}
}

// firstSeen is when this leader first saw each removal forced.
type firstSeen[K comparable] map[K]time.Time

// observe returns how long each key has been seen, and forgets all others.
func (f *firstSeen[K]) observe(now time.Time, keys []K) map[K]time.Duration {
	before, ages := *f, map[K]time.Duration{}
	*f = firstSeen[K]{}
	for _, key := range keys {
		since, seen := before[key]
		if !seen {
			since = now
		}
		(*f)[key], ages[key] = since, now.Sub(since)
	}
	return ages
}

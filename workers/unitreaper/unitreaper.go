// Package unitreaper deletes the dying units that their own agent cannot finish: those whose
// machine is dead, down or never started, and those whose forced removal is taking too long.
package unitreaper

import (
	"context"
	stderrors "errors"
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
	// resync notices an agent going down, which raises no event.
	resync      = time.Second
	passTimeout = time.Minute
	// restFactor is how many times longer than a pass the pause after it is, up to resync.
	restFactor = 3
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which machines have an agent that is down.
	Presence presence.Reader
	// Clock times the passes, and how long a forced removal has waited.
	Clock clock.Clock
	// Logger records each unit that is deleted.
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
	// forcedSince is when this leader first saw each unit's removal forced.
	forcedSince map[domain.UnitKey]time.Time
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
			s.Logger.InfoContext(ctx, "could not finish removing units; trying again", "error", err)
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
	dying, err := store.Read(ctx, s.Leader.Store(), readDying)
	if err != nil {
		return errors.Annotate(err, "reading the dying units")
	}
	s.timeForced(dying)
	awaited := lists.Filter(dying, func(d Dying) bool { return Reason(d) == "" })
	// Without an answer, the units that need none still go.
	absent, presenceErr := presence.AbsentAmong(ctx, s.Presence, lists.Map(awaited, func(d Dying) domain.MachineKey { return d.Machine.Key }))
	var reap store.ReapUnits
	for _, d := range dying {
		d.Absent = absent[d.Machine.Key]
		if reason := Reason(d); reason != "" {
			s.Logger.InfoContext(ctx, "removing a unit without its last hooks", "unit", d.Unit.Key.Name, "reason", reason)
			reap.Units = append(reap.Units, d.Unit.Key)
		}
	}
	if len(reap.Units) > 0 {
		_, err = store.Do(ctx, s.Leader, reap)
	}
	return stderrors.Join(presenceErr, err)
}

func readDying(r store.Reader) ([]Dying, error) {
	units, err := r.DyingUnits()
	dying := make([]Dying, len(units))
	for i := 0; i < len(units) && err == nil; i++ {
		dying[i].Unit = units[i]
		dying[i].Machine, err = r.Machine(units[i].MachineKey())
	}
	return dying, err
}

// timeForced fills in ForcedFor.
func (s *Sweeper) timeForced(dying []Dying) {
	now, before := s.Clock.Now(), s.forcedSince
	s.forcedSince = map[domain.UnitKey]time.Time{}
	for i, d := range dying {
		if !d.Unit.Forced {
			continue
		}
		since, seen := before[d.Unit.Key]
		if !seen {
			since = now
		}
		s.forcedSince[d.Unit.Key], dying[i].ForcedFor = since, now.Sub(since)
	}
}

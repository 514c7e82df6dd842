package simulation

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/workers/refresher"
	"github.com/muster-ha/muster/workers/unitreaper"
)

// tick stands for the real workers' much shorter ones, while time alone could give them work.
const tick = 10 * time.Second

// unitWorkers are those of a leader's workers that only a run with units has.
type unitWorkers struct {
	// keeper is nil until it has started.
	keeper *leadership.Keeper
	// lastAsked is when the keeper started, or was last asked who leads.
	lastAsked             time.Time
	leadership, collector *task
}

func (t *term) startUnitWorkers() {
	c, quiet := t.cluster, slog.New(slog.DiscardHandler)
	t.units = &unitWorkers{}
	t.units.leadership = t.start(t.keepLeads, c.store.Watch(store.Roster()))

	sweeper := &unitreaper.Sweeper{Config: unitreaper.Config{Leader: t, Presence: t, Clock: clock.WallClock, Logger: quiet}}
	t.units.collector = t.start(func(ctx context.Context) error {
		dying, ending := read(c, store.Reader.DyingUnits), read(c, store.Reader.DyingRelations)
		if slices.ContainsFunc(dying, func(u domain.Unit) bool { return u.Forced }) || slices.ContainsFunc(ending, func(r domain.Relation) bool { return r.Forced }) {
			t.units.collector.wakeBy(time.Now().Add(tick))
		}
		if len(dying)+len(ending) == 0 {
			return t.reapModels(ctx)
		}
		return sweeper.Pass(ctx)
	}, c.store.Watch(store.Roster(), store.Settings()))

	driver := &refresher.Driver{Config: refresher.Config{Leader: t, Presence: t, Clock: clock.WallClock, Logger: quiet}}
	var refreshing *task
	refreshing = t.start(func(ctx context.Context) error {
		if len(read(c, store.Reader.Refreshing)) == 0 {
			return nil
		}
		refreshing.wakeBy(time.Now().Add(tick))
		return driver.Pass(ctx)
	}, c.store.Watch(store.Roster()))
}

// wakeUnitWorkers follows a change to a machine, or to which agents are up.
func (t *term) wakeUnitWorkers() {
	if t.units != nil {
		t.units.leadership.wakeBy(time.Now().Add(time.Second))
		t.units.collector.wakeBy(time.Now().Add(time.Second))
	}
}

func (t *term) keepLeads(ctx context.Context) error {
	u := t.units
	if u.keeper == nil {
		keeper, err := leadership.NewKeeper(ctx, leadKeeper{t}, t, clock.WallClock)
		if err != nil {
			return err
		}
		u.keeper, u.lastAsked = keeper, time.Now()
	}
	if time.Since(u.lastAsked) <= leadership.Promise {
		u.leadership.wakeBy(time.Now().Add(tick))
	}
	_, err := u.keeper.Pass(ctx)
	return err
}

func (t *term) reapModels(ctx context.Context) error {
	drained, err := store.Read(ctx, t.Store(), store.Reader.DrainedModels)
	for _, model := range drained {
		_, reapErr := store.Do(ctx, t, store.ReapModel{Model: model.UUID})
		err = errors.Join(err, reapErr)
	}
	return err
}

// leadKeeper is a term as leadership.Keeper needs it.
type leadKeeper struct{ *term }

func (k leadKeeper) Confirm(ctx context.Context) error { return k.confirm(ctx) }

// Verify gives way after it has its proof too, so the term may be over before the answer is given.
func (k leadKeeper) Verify(ctx context.Context) error {
	if err := k.confirm(ctx); err != nil {
		return err
	}
	return k.cluster.giveWay(ctx)
}

// askWhoLeads puts a question to any controller that takes itself for the leader.
func (c *cluster) askWhoLeads(ctx context.Context, question leadership.Question) (bool, error) {
	answering := where(c.terms, func(t *term) bool { return t.host.agent.up && t.units.keeper != nil })
	if len(answering) == 0 {
		return false, errNoQuorum
	}
	t := pick(c.world, answering)
	if t != c.leader {
		c.reached[exLeaderQuestioned]++
	}
	leads, err := t.units.keeper.Confirm(ctx, question)
	if !slices.Contains(c.terms, t) {
		return false, errCrashed
	}
	t.units.lastAsked = time.Now()
	t.units.leadership.wakeBy(time.Now().Add(tick))
	return leads, err
}

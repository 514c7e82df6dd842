package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/unitfeed"
)

// These are as in workers/uniter.
const (
	echoTimeout      = 30 * time.Second
	confirmationLife = 4 * time.Second
)

var errLeadUnconfirmed = errors.New("the lead is not confirmed")

// uniter takes the steps of package unitstate as workers/uniter does, one in each pass.
type uniter struct {
	crew
	deployer *deployer
	task     *task
	news     unitfeed.Unit
	// changed is closed by the machine's feed when it has news for this unit.
	changed <-chan struct{}
	// known is false until the present stream has told of the unit.
	known bool
	// hook is the one that is running, or nil.
	hook *hookRun
	// holdsLock means that it has the machine lock.
	holdsLock bool
	rebooting bool
}

func (d *deployer) newUniter() *uniter {
	u := &uniter{crew: crew{world: d.world, host: d.host, blocked: d.blocked}, deployer: d}
	u.stepped = u.rebootIfAsked
	u.task = u.start(u.pass, nil)
	return u
}

func (u *uniter) key() domain.UnitKey { return u.news.Assignment.Unit.Key }

// look takes the latest from the machine's feed. The uniter wakes only if the feed says that it should.
func (u *uniter) look(name domain.UnitName) {
	select {
	case <-u.changed:
		u.task.wakeBy(time.Now())
	default:
	}
	u.news, u.known, u.changed = u.deployer.received.Unit(name)
}

func (u *uniter) folder() *folder {
	key, folders := folderKey{u.host.agent.claim, u.key().Name}, u.world.workloads.folders
	if folders[key] == nil {
		folders[key] = &folder{}
	}
	return folders[key]
}

func (u *uniter) now() time.Time { return u.world.workloads.dawn.Add(time.Since(u.world.began)) }

func (u *uniter) view() unitstate.View {
	return unitstate.View{
		UnitAssignment: *u.news.Assignment, Environment: *u.news.Environment, Related: u.news.Related,
		Boot: u.host.agent.boot(), Now: u.now(),
	}
}

func (u *uniter) abandon() {
	u.kill()
	u.unlock()
	u.deployer.uniters = slices.DeleteFunc(u.deployer.uniters, func(other *uniter) bool { return other == u })
}

func (u *uniter) unlock() {
	if u.holdsLock {
		u.holdsLock = false
		u.deployer.unlock()
	}
}

func (u *uniter) pass(ctx context.Context) error {
	switch {
	case u.hook != nil:
		return u.continueHook(ctx)
	case !u.known:
		return nil
	}
	w, f, v, claim := u.world, u.folder(), u.view(), u.host.agent.claim
	name := v.Unit.Key.Name
	switch step := unitstate.Next(f.record, v); step.Kind {
	case unitstate.Wait:
		// update-status would keep a run from ever coming to rest.
		if !step.Until.IsZero() && (f.record.Failure != nil || !w.workloads.calm) {
			u.task.wakeBy(time.Now().Add(step.Until.Sub(v.Now)))
		}
		return nil
	case unitstate.SetAside:
		*f = folder{}
	case unitstate.Create:
		*f = folder{record: unitstate.New(v.Application, domain.Incarnation(w.unique("disk-")))}
	case unitstate.Begin:
		return u.call(ctx, store.BeginUnit{Claim: claim, Unit: name, Incarnation: f.record.Incarnation, Replaces: v.Unit.Incarnation})
	case unitstate.Save:
		w.logf("%s: %s", name, step.Why)
		u.noteSave(f, v, step.Record)
		f.record = step.Record
	case unitstate.Commit:
		err := u.call(ctx, store.CommitHook{Claim: claim, Commit: *f.record.Commit})
		if !domain.IsRefusal(err) || !f.record.CanBeRefused() {
			return err
		}
		w.reached[commitRefused]++
		f.record, f.diary = f.record.Refused(v, err.Error()), f.undo
	case unitstate.Unpack:
		f.record, f.files = f.record.Unpacking(), ""
		if err := w.giveWay(ctx); err != nil {
			return err
		}
		u.noteUnpacked(f, v)
		f.record = f.record.Unpacked(v)
	case unitstate.Run:
		return u.beginHook(ctx, v, step.Hook)
	case unitstate.RunTask:
		return u.beginTask(ctx, v, step.Task)
	case unitstate.Reboot:
		u.rebooting = !u.deployer.locked
		return nil
	case unitstate.Finish:
		u.checkFinish(f)
		*f = folder{}
		return u.call(ctx, store.FinishUnit{Claim: claim, Unit: name})
	}
	u.task.wakeBy(time.Now())
	return nil
}

// call leaves the uniter waiting for the assignment to show what it has sent.
func (u *uniter) call(ctx context.Context, command store.Command[store.Done]) error {
	_, err := store.Do(ctx, u.deployer, command)
	u.task.wakeBy(time.Now().Add(echoTimeout))
	return err
}

func (u *uniter) beginHook(ctx context.Context, v unitstate.View, hook domain.Hook) error {
	if u.deployer.locked {
		return nil
	}
	u.deployer.locked, u.holdsLock = true, true
	if hook.Kind == domain.LeaderElected {
		if leads, _ := u.confirmLead(ctx, v, v.Goal.LeaderEpoch); !leads {
			// Its own wake-up would have it ask again without a pause.
			u.unlock()
			u.task.due = time.Time{}
			return errLeadUnconfirmed
		}
	}
	f := u.folder()
	f.record = f.record.BeginHook(v, hook)
	u.startCharm(f, v, hook)
	return nil
}

func (u *uniter) endHook(outcome unitstate.Outcome) {
	f, v := u.folder(), u.hook.view
	v.Now = u.now()
	f.record, u.hook = f.record.End(v, outcome), nil
	u.unlock()
}

// confirmLead asks once whether the unit leads. An answer that is slow to come is not used.
func (u *uniter) confirmLead(ctx context.Context, v unitstate.View, epoch uint64) (bool, error) {
	c, asked := u.deployer.attachedTo, time.Now()
	leads, err := c.askWhoLeads(ctx, leadership.Question{Unit: v.Unit.Key, Epoch: epoch})
	switch err = errors.Join(err, c.giveWay(ctx)); {
	case err != nil:
		return false, err
	case time.Since(asked) >= confirmationLife:
		return false, errNoAnswer
	case leads:
		// The agent goes on using the answer for as long as it is fresh.
		c.unitChecks.believe(v, asked.Add(confirmationLife))
	default:
		c.reached[leadDenied]++
	}
	return leads, nil
}

// rebootIfAsked runs between two steps, since a coroutine cannot stop itself.
func (u *uniter) rebootIfAsked() {
	if w, n := u.world, u.host; u.rebooting {
		w.logf("%s reboots %s", u.key().Name, n.id)
		w.reached[rebooted]++
		w.agents.switchOff(n)
		n.agent.backAt = time.Now().Add(w.within(callTimeout))
	}
}

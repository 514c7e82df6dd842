package simulation

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// What the charm declares, and the keys that it stores.
const (
	option          = "colour"
	requiredStorage = "data"
	extraStorage    = "extra"
	mostExtra       = 2
	counterKey      = "count"
	settingKey      = "password"
)

// revisions is how many archives of the charm there are. The last has hooks that fail until the faults stop.
const revisions = 3

func charmArchive(revision int) domain.Charm {
	return domain.Charm{SHA256: domain.Digest(fmt.Sprint("archive-", revision)), Definition: charm.Definition{
		Name:    "simulated",
		Options: charm.Options{option: {Type: "string"}},
		Storage: map[string]charm.StorageSpec{requiredStorage: {Min: 1, Max: 1}, extraStorage: {Max: mostExtra}},
	}}
}

// hookRun is a hook or an action that has begun.
type hookRun struct {
	hook domain.Hook
	// task is nil for a hook.
	task *domain.UnitTask
	view unitstate.View
	// ends is the earliest that it exits.
	ends time.Time
	// asked means that it is done with is-leader and leader-set.
	asked, reported bool
	// leadsIn is the epoch in which is-leader said yes, or 0.
	leadsIn uint64
}

func (u *uniter) startCharm(f *folder, v unitstate.View, hook domain.Hook) {
	w := u.world
	w.logf("%s runs %s of %s", v.Unit.Key.Name, describeHook(hook), f.files)
	if v.Unit.Machine.IsContainer() {
		w.reached[unitInContainer]++
	}
	u.checkOrder(f, v, hook)
	u.deployer.attachedTo.unitChecks.checkLanded(v.Unit.Key, f)
	u.deployer.attachedTo.unitChecks.checkCause(f, v, hook)
	u.readRelations(f, v, hook)
	u.hook = &hookRun{hook: hook, view: v, ends: time.Now()}
	if w.misbehaves(6) {
		u.hook.ends = time.Now().Add(w.within(time.Minute))
	}
	u.task.wakeBy(time.Now())
}

func (u *uniter) continueHook(ctx context.Context) error {
	if !u.hook.asked {
		if err := u.actAsLeader(ctx); err != nil {
			return err
		}
		u.hook.asked = true
	}
	if time.Now().Before(u.hook.ends) {
		u.task.wakeBy(u.hook.ends)
		return nil
	}
	if u.hook.task != nil {
		u.endTask(u.folder())
	} else {
		u.endHook(u.exit(u.folder()))
	}
	return nil
}

// actAsLeader runs is-leader, as every hook of an ops charm does, and sometimes leader-set.
func (u *uniter) actAsLeader(ctx context.Context) error {
	w, record, v := u.world, u.folder().record, u.hook.view
	epoch := record.Leads(v)
	if epoch == 0 {
		return nil
	}
	if leads, err := u.confirmLead(ctx, v, epoch); !leads {
		return err
	}
	if u.hook.leadsIn = epoch; !w.misbehaves(20) {
		return nil
	}
	u.hook.reported = true
	_, err := store.Do(ctx, u.deployer, store.ReportUnit{Claim: u.host.agent.claim, Report: domain.UnitReport{
		Unit: v.Unit.Key.Name, Incarnation: record.Incarnation, Number: domain.ReportNumber{Hook: record.Number, Sequence: 1},
		Changes: domain.UnitChanges{LeaderEpoch: epoch, LeaderSettings: map[string]*string{settingKey: new(w.unique("secret-"))}},
	}})
	if domain.IsRefusal(err) {
		return nil
	}
	return err
}

// exit chooses what the hook has done, and writes that in the diary. One that fails asks for changes too.
func (u *uniter) exit(f *folder) unitstate.Outcome {
	w, run := u.world, u.hook
	outcome := unitstate.Outcome{Ending: unitstate.Succeeded, Reported: run.reported}
	books := f.diary.books
	if w.chance(70) {
		books.count++
		outcome.Changes.State = map[string]*string{counterKey: new(strconv.Itoa(books.count))}
	}
	if w.misbehaves(15) {
		books.extra++
		outcome.Changes.AddStorage = map[string]int{extraStorage: 1}
	}
	u.writeRelations(f, &outcome.Changes)
	f.undo = f.diary
	f.undo.failed = run.hook
	broken := strings.HasSuffix(string(f.files), string(charmArchive(revisions-1).SHA256))
	switch {
	case w.misbehaves(w.workloads.failRate) || broken && w.misbehaves(80):
		w.logf("%s fails %s", u.key().Name, run.hook.Name())
		w.reached[hookFailed]++
		outcome.Ending, outcome.ExitCode, f.diary = unitstate.Failed, 1, f.undo
	case w.misbehaves(1):
		outcome.Ending, outcome.Reboot = unitstate.Interrupted, true
	default:
		w.reached[storageAdded] += len(outcome.Changes.AddStorage)
		outcome.Reboot = w.misbehaves(1)
		f.diary = f.diary.after(run.hook, run.view, f.files)
		f.diary.books, f.diary.relations = books, f.diary.relations.afterWrites(outcome.Changes)
	}
	return outcome
}

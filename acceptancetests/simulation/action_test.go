package simulation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// actionRun is one unit's part in one order. Ids can be used again in a new generation, so the order is known by its parameters.
type actionRun struct {
	unit   domain.UnitName
	params string
}

func runAction(w *world) {
	c := w.latest()
	withAny(w, c.allUnits(), func(u domain.Unit) {
		for range 1 + w.rand.IntN(2) {
			order(c, store.RunAction{
				Model: u.Key.Model, Units: []domain.UnitName{u.Key.Name}, Action: pick(w, []string{serialAction, parallelAction}),
				Params: actionvalues.JSON(fmt.Sprintf(`{"order":%q}`, w.unique("order-"))),
			})
		}
	})
	if w.chance(25) {
		takeBackup(w)
	}
}

func cancelAction(w *world) {
	c := w.latest()
	runAction(w)
	w.proceed(w.rand.IntN(12))
	withAny(w, where(c.allUnits(), func(u domain.Unit) bool { return len(u.Tasks) > 0 }), func(u domain.Unit) {
		order(c, store.CancelTasks{Model: u.Key.Model, Tasks: []domain.TaskID{pick(w, u.Tasks).ID}})
	})
}

func (u *uniter) beginTask(ctx context.Context, v unitstate.View, task domain.UnitTask) error {
	if !task.Parallel {
		if u.deployer.locked {
			return nil
		}
		u.deployer.locked, u.holdsLock = true, true
	}
	w, f := u.world, u.folder()
	f.record = f.record.BeginTask(v)
	start := store.StartTask{
		Claim: u.host.agent.claim, Unit: v.Unit.Key.Name, Incarnation: f.record.Incarnation, Task: task.ID, Attempt: domain.Stamp(w.unique("attempt-")),
	}
	_, err := store.Do(ctx, u.deployer, start)
	if err != nil && !domain.IsRefusal(err) {
		_, err = store.Do(ctx, u.deployer, start)
	}
	if errors.Is(err, errCrashed) {
		return err
	}
	if err != nil {
		f.record = f.record.End(v, unitstate.Outcome{Ending: unitstate.Interrupted})
		u.unlock()
		// Its own wake-up would have it ask again without a pause.
		u.task.due = time.Time{}
		return err
	}
	w.logf("%s runs task %d", v.Unit.Key.Name, task.ID)
	u.deployer.attachedTo.unitChecks.checkFirstRun(v.Unit.Key, task.ID)
	u.deployer.attachedTo.unitChecks.checkLanded(v.Unit.Key, f)
	u.readRelations(f, v, domain.Hook{})
	u.hook = &hookRun{task: &task, view: v, ends: time.Now()}
	if w.misbehaves(30) {
		u.hook.ends = time.Now().Add(w.within(time.Minute))
	}
	u.task.wakeBy(time.Now())
	return nil
}

// endTask chooses what the action has done, as exit does for a hook.
func (u *uniter) endTask(f *folder) {
	w, v := u.world, u.hook.view
	outcome, result := unitstate.Outcome{Ending: unitstate.Failed}, domain.TaskResult{ID: u.hook.task.ID, Status: domain.TaskFailed}
	outcome.Changes.State = map[string]*string{counterKey: new(strconv.Itoa(f.diary.books.count + 1))}
	u.writeRelations(f, &outcome.Changes)
	if f.undo = f.diary; w.chance(80) {
		outcome.Ending, result.Status = unitstate.Succeeded, domain.TaskCompleted
		f.diary.books.count++
		f.diary.relations = f.diary.relations.afterWrites(outcome.Changes)
	}
	v.Now = u.now()
	f.record, u.hook = f.record.EndTask(v, outcome, result), nil
	u.unlock()
	u.task.wakeBy(time.Now())
}

// checkFirstRun runs as an action begins.
func (c unitChecks) checkFirstRun(unit domain.UnitKey, id domain.TaskID) {
	run := actionRun{unit.Name, c.paramsOf(unit.Model, id)}
	if c.workloads.ran[run] {
		c.failf("%s runs task %d a second time", unit.Name, id)
	}
	c.workloads.ran[run] = true
	c.reached[actionRan]++
}

func (c *cluster) paramsOf(model domain.ModelUUID, id domain.TaskID) string {
	task := read(c, func(r store.Reader) (domain.Task, error) { return r.Task(model, id) })
	return string(read(c, func(r store.Reader) (actionvalues.JSON, error) { return r.OperationParams(model, task.Operation) }))
}

// checkTasksEnded runs at the end of a run.
func (c unitChecks) checkTasksEnded(model domain.ModelUUID) {
	for _, operation := range read(c.cluster, func(r store.Reader) ([]domain.Operation, error) { return r.Operations(model) }) {
		for _, task := range read(c.cluster, func(r store.Reader) ([]domain.Task, error) { return r.Tasks(model, operation.ID) }) {
			if task.Unit == "" {
				continue
			}
			switch task.Status {
			case domain.TaskPending, domain.TaskRunning, domain.TaskAborting:
				c.failf("task %d of %s is left %s", task.ID, task.Unit, task.Status)
			case domain.TaskCompleted:
				if !c.workloads.ran[actionRun{task.Unit, c.paramsOf(model, task.ID)}] {
					c.failf("task %d of %s is completed, and never ran", task.ID, task.Unit)
				}
			}
		}
	}
}

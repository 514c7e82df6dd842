package unitstate_test

import (
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

// addTask enqueues an action. It is parallel if its name says so.
func (w *world) addTask(action string) {
	w.serial++
	w.view.Unit.Tasks = append(slices.Clone(w.view.Unit.Tasks), domain.UnitTask{
		ID: domain.TaskID(w.serial), Action: action, Parallel: strings.HasPrefix(action, "parallel"), Status: domain.TaskPending,
	})
}

func (w *world) runTask(task domain.UnitTask) {
	w.save(w.record.BeginTask(w.view))
	tasks := slices.Clone(w.view.Unit.Tasks)
	held := &tasks[slices.Index(tasks, task)]
	if held.Status != domain.TaskPending {
		w.t.Fatalf("action %s is run a second time", task.Action)
	}
	held.Status, w.view.Unit.Tasks = domain.TaskRunning, tasks
	behaviour := w.take(task.Action)
	w.say("%s", strings.TrimSuffix("action "+task.Action+": "+behaviour, ": "))
	if behaviour == "crashes" {
		return
	}
	result := domain.TaskResult{ID: task.ID, Status: domain.TaskCompleted}
	if behaviour == "fails" {
		result.Status = domain.TaskFailed
	}
	w.save(w.record.EndTask(w.view, outcomes[behaviour], result))
}

func (w *world) finishTask(result *domain.TaskResult) {
	if result != nil {
		w.say("  %s", strings.TrimSuffix("task "+string(result.Status)+": "+result.Reason, ": "))
		w.view.Unit.Tasks = slices.DeleteFunc(slices.Clone(w.view.Unit.Tasks), func(task domain.UnitTask) bool { return task.ID == result.ID })
	}
}

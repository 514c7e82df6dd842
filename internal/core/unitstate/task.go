package unitstate

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// RunTask takes the machine lock unless Step.Task is parallel, saves [Record.BeginTask], has the
// controllers start the task, runs its action, and saves [Record.EndTask].
//
// The controllers start a task once, so no record on this disk is needed to keep it from running twice.
const RunTask StepKind = "run-task"

// RunningTask is the activity of an action.
const RunningTask Activity = "task"

// TaskInterrupted is the reason of a task whose agent did not see it end.
const TaskInterrupted = "the agent stopped during the action, which is not run again"

// beforeTasks are the hooks that go ahead of a task. Juju's are those of new relations, leadership and secrets.
// With the other two a charm hears of its new files, and brings its workload back after a reboot.
var beforeTasks = []domain.HookKind{
	domain.RelationCreated, domain.LeaderElected, domain.LeaderSettingsChanged,
	domain.SecretChanged, domain.SecretRotate, domain.SecretExpired, domain.SecretRemove,
	domain.UpgradeCharm, domain.Start,
}

// withTasks returns the step for a task if one goes ahead of the unit's other step. The record and the controllers agree.
func (r Record) withTasks(v View, other Step) Step {
	if task, started := v.Unit.StartedTask(); started {
		// Nothing is running and no result is on its way, so a crash or the loss of a disk took it.
		r = r.restate(v)
		r.Commit.Task = &domain.TaskResult{ID: task.ID, Status: domain.TaskFailed, Reason: TaskInterrupted}
		return save(r, "failing action "+task.Action+", as the agent stopped during it")
	}
	if len(v.Unit.Tasks) == 0 || r.Files.Stamp == "" || other.Kind != Wait && other.Kind != Run {
		return other
	}
	// A parallel task must not queue behind anything that waits for the machine lock.
	task, parallel := lists.Find(v.Unit.Tasks, func(task domain.UnitTask) bool { return task.Parallel })
	if !parallel {
		task = v.Unit.Tasks[0]
	}
	if other.Kind == Run && r.Failure == nil {
		newFiles := other.Hook.Kind == domain.UpgradeCharm
		if !r.Progress.Started || newFiles || !parallel && slices.Contains(beforeTasks, other.Hook.Kind) {
			return other
		}
	}
	return Step{Kind: RunTask, Task: task, Why: task.Action}
}

// BeginTask returns the record to save before a task is started.
func (r Record) BeginTask(v View) Record {
	r = r.BeginCommand(v)
	r.Running = RunningTask
	return r
}

// EndTask is End with a task's result, which goes in the same commit as its changes. A task never puts a unit in error.
func (r Record) EndTask(v View, outcome Outcome, result domain.TaskResult) Record {
	outcome.Reported = true
	r = r.End(v, outcome)
	r.Commit.Task = &result
	return r
}

// withRefusedTask fails the task, if any, of a commit whose changes were refused. Its output is kept.
func (r Record) withRefusedTask(refused *domain.HookCommit, reason string) Record {
	if refused.Task != nil {
		result := *refused.Task
		result.Status, result.Reason = domain.TaskFailed, "its changes were refused: "+reason
		r.Commit.Task = &result
	}
	return r
}

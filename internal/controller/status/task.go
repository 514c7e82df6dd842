package status

import (
	"fmt"

	"github.com/muster-ha/muster/internal/core/domain"
)

// TaskWaiting says what a task that has not ended waits for, or returns "" if nothing is known to be in its way.
// The neighbours are all the units of the machine.
func (v View) TaskWaiting(task domain.Task, machine domain.Machine, neighbours []domain.Unit) string {
	switch {
	case !machine.Started():
		return fmt.Sprintf("waiting for machine %s to start; to see why: %s", machine.Key.ID, command(&v, "show-machine", machine.Key.ID))
	case v.AgentDown(machine):
		return fmt.Sprintf("waiting for the agent of machine %s, which is down; check the machine's power and network", machine.Key.ID)
	case task.Status != domain.TaskPending:
		return ""
	}
	var locked string
	needsLock := true
	for _, unit := range neighbours {
		started, hasStarted := unit.StartedTask()
		own := unit.Key.Name == task.Unit
		for _, held := range unit.Tasks {
			needsLock = needsLock && (held.ID != task.ID || !held.Parallel)
		}
		switch {
		case own && hasStarted:
			return fmt.Sprintf("waiting for task %d, the unit's action %s", started.ID, started.Action)
		case own && unit.Running != nil:
			return "waiting for the unit's " + runningSince(*unit.Running)
		case own && unit.Obstacle != "":
			return "the unit cannot go on: " + unit.Obstacle
		case own && !unit.Progress.Started && unit.Failure == nil:
			return "waiting for the unit to be installed and started"
		case hasStarted && !started.Parallel:
			locked = fmt.Sprintf("%s for its action %s", unit.Key.Name, started.Action)
		case unit.Running != nil:
			locked = fmt.Sprintf("%s for its %s", unit.Key.Name, runningSince(*unit.Running))
		}
	}
	if locked == "" || !needsLock {
		return ""
	}
	return fmt.Sprintf("waiting for the lock of machine %s, held by %s", machine.Key.ID, locked)
}

// actionLockHolders returns the unit whose action holds each machine's lock.
func (w Workloads) actionLockHolders() map[domain.MachineID]*domain.Unit {
	holders := map[domain.MachineID]*domain.Unit{}
	for i, unit := range w.Running {
		if task, started := unit.StartedTask(); started && !task.Parallel {
			holders[unit.Machine] = &w.Running[i]
		}
	}
	return holders
}

// actionInTheWay describes the action that keeps a unit from running hooks, or returns "".
func (u unitView) actionInTheWay() string {
	runner := u.Unit
	if _, own := runner.StartedTask(); !own && u.actionLockHolder != nil {
		runner = *u.actionLockHolder
	}
	task, started := runner.StartedTask()
	if !started {
		return ""
	}
	return fmt.Sprintf("action %s, which %s has been running since %s (to end it: %s)", task.Action, runner.Key.Name,
		task.Started.UTC().Format("2006-01-02 "+clockTime), command(u.View, "cancel-task", fmt.Sprint(task.ID)))
}

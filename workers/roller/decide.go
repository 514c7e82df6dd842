package roller

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// decision is one task, with what its next step depends on. Its methods change a copy of the task's progress, and return it in a Step.
type decision struct {
	View
	task     domain.Task
	machine  Machine
	traits   domain.KindTraits
	timers   Timers
	progress domain.TaskProgress
	// output is that of a command which has just ended.
	output *domain.CommandOutput
}

// Next decides the next step of a task that has not ended.
func Next(v View, task domain.Task) Step {
	d := decision{View: v, task: task, machine: v.Machines[task.Machine], timers: v.Timers[task.ID], progress: task.Progress}
	d.traits, _ = v.Kind.Traits()
	switch removed := d.machine.Life != domain.Alive; {
	case task.Status == domain.TaskPending && removed:
		return d.end(domain.TaskCancelled, "the machine was removed before its turn")
	case task.Status == domain.TaskPending:
		return Step{}
	case removed:
		return d.fail("the machine was removed during the task")
	case d.mustStop() && !d.runsCommand() && !d.mayBeOff():
		return d.stop()
	case d.machine.HoldsTurn() && d.machine.Controller.Maintenance.Left < store.TurnLength/2:
		return d.takeTurn()
	case d.mustStop() && d.mayBeOff():
		return d.stopPowerCycle()
	}
	switch task.Progress.Step {
	case domain.StepWait:
		return d.nextToBeSafe()
	case domain.StepBefore:
		return d.nextInBefore()
	case domain.StepAct:
		return d.nextInAct()
	case domain.StepRecover:
		return d.nextInRecovery()
	default:
		return d.nextInCheck()
	}
}

// nextInAct is where the kinds differ. Each ends by entering StepRecover.
func (d decision) nextInAct() Step {
	switch d.Kind {
	case domain.ExecOperation:
		return d.nextInExec()
	case domain.RebootOperation:
		return d.nextInReboot()
	case domain.PowerCycleOperation:
		return d.nextInPowerCycle()
	case domain.ReprovisionOperation:
		return d.nextInReprovision()
	default:
		return d.fail("this release cannot carry out a %s", d.Kind)
	}
}

// nextToBeSafe holds a task before each step that may disturb its machine. It is taken
// again after the command before, since that may have been long, and much may have changed.
func (d decision) nextToBeSafe() Step {
	if step, decided := d.spareBeforePowerCycle(); decided {
		return step
	}
	acting := d.progress.Then == domain.StepAct
	if acting {
		if step, held := d.nextInFamily(); held {
			return step
		}
		if d.Kind == domain.RebootOperation && d.hasBooted() {
			return d.enter(domain.StepRecover)
		}
	}
	busy, isBusy := d.hookInContainer()
	switch {
	case d.traits.NeedsAgent && d.machine.Presence == presence.Absent:
		return d.fail("the machine is down")
	case d.traits.NeedsAgent && d.machine.Presence != presence.Attached:
		return d.wait("waiting for its agent to attach")
	case d.Kind == domain.RebootOperation && d.machine.Boot() == "":
		return d.wait("waiting for its agent to report a boot id")
	case d.Kind == domain.RebootOperation && acting && isBusy:
		return d.wait("waiting for unit %s, in one of its containers, to finish its hook", busy)
	}
	if why, take := d.turnWait(); take {
		return d.takeTurn()
	} else if why != "" {
		return d.wait("%s", why)
	}
	if acting {
		return d.enter(domain.StepAct)
	}
	d.progress.Unwell = d.unwellUnits()
	// A machine that is down has nothing to drain.
	if d.Scripts.Before == "" || d.machine.Presence.Down() || !d.machine.Started() {
		return d.afterBefore()
	}
	return d.enter(domain.StepBefore)
}

// afterBefore notes the boots to leave. An earlier boot does not count, as the command before may have installed the kernel.
func (d decision) afterBefore() Step {
	d.progress.Boots = map[domain.MachineID]domain.BootID{d.task.Machine: d.machine.Boot()}
	for _, container := range d.carried() {
		d.progress.Boots[container.Key.ID] = container.Boot()
	}
	d.progress.Step, d.progress.Then, d.progress.Waiting = domain.StepWait, domain.StepAct, ""
	return d.save()
}

// nextInFamily has a host and its containers in one operation go down once, together. The host waits
// for their commands before. They then wait for the host, and find that they have booted with it.
func (d decision) nextInFamily() (_ Step, held bool) {
	if !d.traits.Interrupts {
		return Step{}, false
	}
	for _, other := range d.Tasks {
		isHost, isContainer := other.Machine == d.task.Machine.Host(), other.Machine.Host() == d.task.Machine
		awaited := isHost && other.Progress.Step != domain.StepCheck || isContainer && other.Progress.Boots == nil
		switch {
		case !awaited:
		case other.Status == domain.TaskFailed, other.Status == domain.TaskAborted:
			return d.fail("it goes down with machine %s, whose task did not complete", other.Machine), true
		case other.UnderWay() && isHost:
			return d.wait("waiting for its host"), true
		case other.UnderWay():
			return d.wait("waiting for its container %s to be ready", other.Machine), true
		}
	}
	return Step{}, false
}

func (d decision) hasBooted() bool {
	return d.machine.Boot() != "" && d.machine.Boot() != d.progress.Boots[d.task.Machine]
}

// nextInReboot only watches: the order is in the machine's record for as long as the task is at this step.
func (d decision) nextInReboot() Step {
	switch why, take := d.turnWait(); {
	case d.hasBooted():
		return d.enter(domain.StepRecover)
	case d.machine.Presence != presence.Attached:
		return d.wait("waiting for the machine to boot")
	case why != "" || take:
		// Another controller has gone down while the agent waited for the machine lock.
		d.progress.Step, d.progress.Then = domain.StepWait, domain.StepAct
		return d.save()
	case d.progress.RebootFailure != "":
		return d.wait("its agent keeps trying, and last failed with: %s", d.progress.RebootFailure)
	default:
		return d.wait("waiting for the machine to go down, once no hook is running")
	}
}

func (d decision) mustStop() bool {
	return d.task.Status == domain.TaskAborting || d.timers.Total >= d.Rolling.Timeout
}

// stop ends a task that was cancelled, or is out of time.
func (d decision) stop() Step {
	doing := strings.TrimSuffix(fmt.Sprintf("at step %q, %s", d.progress.Step.Name(d.Kind), d.progress.Waiting), ", ")
	if d.task.Status == domain.TaskAborting {
		return d.end(domain.TaskAborted, "cancelled "+doing)
	}
	return d.fail("timed out after %s %s", d.Rolling.Timeout, doing)
}

func (d decision) change() *store.AdvanceTask {
	return &store.AdvanceTask{Model: d.Model, Task: d.task.ID, Revision: d.task.Revision, Status: d.task.Status, Progress: d.progress, Output: d.output}
}

// save writes nothing unless something has changed.
func (d decision) save() Step {
	if d.output == nil && reflect.DeepEqual(d.progress, d.task.Progress) {
		return Step{}
	}
	return Step{Change: d.change()}
}

func (d decision) wait(format string, args ...any) Step {
	d.progress.Waiting = fmt.Sprintf(format, args...)
	return d.save()
}

func (d decision) enter(step domain.TaskStep) Step {
	d.progress.Step, d.progress.Then, d.progress.Waiting = step, "", ""
	return d.save()
}

func (d decision) fail(format string, args ...any) Step {
	return d.end(domain.TaskFailed, fmt.Sprintf(format, args...))
}

func (d decision) end(status domain.TaskStatus, reason string) Step {
	change := d.change()
	change.Status, change.Reason = status, reason
	switch {
	case !d.machine.HoldsTurn() || !d.task.UnderWay():
	case d.mayReturnTurn():
		change.Turn = store.ReturnTurn
	default:
		change.Reason += fmt.Sprintf("; the controller stays in maintenance for up to %.0f minutes", store.TurnLength.Minutes())
	}
	return Step{Change: change}
}

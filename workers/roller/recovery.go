package roller

import (
	"cmp"
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file decides when a machine is back.

const (
	// faultGrace is how long a unit may be in error or blocked before its task fails. Just after a boot
	// either may pass by itself, and a hook that fails is tried twice more in that time.
	faultGrace = 30 * time.Second
	// inError stands in TaskProgress.Unwell for a unit whose hook had failed.
	inError domain.WorkloadState = "error"
)

// carried returns the containers that go down with the machine and are to come back. One that is down while its host is up
// is not, unless it is to be made again.
func (d decision) carried() (containers []Machine) {
	if !d.traits.Interrupts {
		return nil
	}
	for _, id := range d.machine.Containers {
		container := d.Machines[id]
		returns := container.Started() && (d.machine.Presence.Down() || !container.Presence.Down())
		if container.Life == domain.Alive && (returns || d.reinstalls() && container.EverStarted()) {
			containers = append(containers, container)
		}
	}
	return containers
}

func (d decision) reinstalls() bool { return d.Kind == domain.ReprovisionOperation }

// hookInContainer names a unit that a reboot of the machine would interrupt. The machine's own lock does not reach into its containers.
func (d decision) hookInContainer() (_ domain.UnitName, found bool) {
	for _, container := range d.carried() {
		for _, c := range container.Units {
			if container.Presence == presence.Attached && c.Unit.Running != nil {
				return c.Unit.Key.Name, true
			}
		}
	}
	return "", false
}

func (d decision) unwellUnits() (unwell map[domain.UnitName]domain.WorkloadState) {
	for _, machine := range append(d.carried(), d.machine) {
		for _, c := range machine.Units {
			if state := stateOf(c.Unit); state != domain.WorkloadActive || d.reinstalls() && c.Unit.Workload != nil {
				if unwell == nil {
					unwell = map[domain.UnitName]domain.WorkloadState{}
				}
				unwell[c.Unit.Key.Name] = state
			}
		}
	}
	return unwell
}

// stateOf counts a charm that sets no status as active, since it has none to return to.
func stateOf(unit domain.Unit) domain.WorkloadState {
	switch {
	case unit.Failure != nil:
		return inError
	case unit.Workload == nil:
		return domain.WorkloadActive
	}
	return unit.Workload.State
}

func (d decision) nextInRecovery() Step {
	why, fault := d.recoveryWait()
	switch {
	case fault != "" && fault == d.progress.Waiting && d.timers.Unchanged >= faultGrace:
		return d.fail("%s", fault)
	case fault != "" || why != "":
		return d.wait("%s", cmp.Or(fault, why))
	case d.Scripts.Check != "":
		return d.enter(domain.StepCheck)
	}
	return d.end(domain.TaskCompleted, "")
}

// recoveryWait returns the first thing that is still awaited, and the first that may never come right.
func (d decision) recoveryWait() (why, fault string) {
	if d.machine.Presence != presence.Attached {
		return "waiting for its agent to attach", ""
	}
	if d.machine.WantsRole() && (!d.hasRejoined() || d.Kind == domain.ReprovisionOperation && d.Cluster.awaitsVotes()) {
		return "waiting for the controller to rejoin and catch up", ""
	}
	machines := []Machine{d.machine}
	// An agent that restarts on a shared host leaves the containers running.
	restarted := !d.machine.Boot().SameKernel(d.progress.Boots[d.task.Machine])
	for _, id := range d.machine.Containers {
		container := d.Machines[id]
		switch from, carried := d.progress.Boots[id]; {
		case !carried || container.Life != domain.Alive:
		case container.Presence != presence.Attached, restarted && from != "" && container.Boot() == from:
			why = cmp.Or(why, fmt.Sprintf("waiting for its container %s to boot", id))
		default:
			machines = append(machines, container)
		}
	}
	for _, machine := range machines {
		for _, unit := range machine.Units {
			unitWhy, unitFault := d.unitWait(unit, machine.Boot(), d.progress.Unwell[unit.Unit.Key.Name])
			why, fault = cmp.Or(why, unitWhy), cmp.Or(fault, unitFault)
		}
	}
	return why, fault
}

// unitWait is recoveryWait for a unit. was is its entry in TaskProgress.Unwell.
func (d decision) unitWait(c domain.UnitContext, boot domain.BootID, was domain.WorkloadState) (why, fault string) {
	unit, name := c.Unit, c.Unit.Key.Name
	switch state := stateOf(unit); {
	case unit.Life != domain.Alive, state == inError && was == inError && !d.reinstalls():
		// After a wipe any error is a new one, and may mean that the charm can no longer be installed.
		return "", ""
	case state == inError:
		return "", fmt.Sprintf("hook %q of unit %s has failed", unit.Failure.Hook.Name(), name)
	case unit.Progress.Boot != boot:
		// Until then its status is from before the boot.
		return fmt.Sprintf("waiting for unit %s to start", name), ""
	case !c.Settled() || unit.Running != nil:
		return fmt.Sprintf("waiting for unit %s to finish its hooks", name), ""
	case unit.Workload == nil && was == domain.WorkloadActive:
		return fmt.Sprintf("waiting for unit %s to be active; it has yet to set a status", name), ""
	case state == domain.WorkloadActive, state == was, was == inError:
		return "", ""
	case state == domain.WorkloadBlocked:
		return "", fmt.Sprintf("unit %s is blocked: %.200q", name, unit.Workload.Message)
	default:
		return fmt.Sprintf("waiting for unit %s to be active; its status is %s", name, state), ""
	}
}

package status

import (
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file says what a unit that is not settled waits for, and what to type if it needs an operator.

const clockTime = "15:04:05 UTC"

// command returns a command line that acts on something in the model.
func command[Target ~string](v *View, verb string, target Target) string {
	return fmt.Sprintf("muster %s -m %s %s", verb, v.Model.Name, target)
}

func (u unitView) waiting() string {
	if u.Unit.Life != domain.Alive {
		return u.waitingToGo()
	}
	unit := u.Unit
	switch hook, _ := u.owed(); {
	case !u.UnitContext.Machine.Started():
		return fmt.Sprintf("waiting for machine %s: %s", unit.Machine, u.machineReason(unit.Machine))
	case u.down():
		return fmt.Sprintf("waiting for the agent of machine %s, which is down; check the machine's power and network", unit.Machine)
	case unit.Failure != nil && unit.Running == nil && unit.Resolution == nil && unit.Obstacle == "":
		return u.failed() + u.remedy()
	case unit.Failure != nil:
		return u.progress(unit.Failure.Hook)
	case unit.Incarnation == "" && u.AwaitsAddress():
		return fmt.Sprintf("waiting for the cloud to report the addresses of machine %s: %s", unit.Machine, u.machineReason(unit.Machine))
	case unit.Incarnation == "" && unit.Obstacle == "":
		return fmt.Sprintf("waiting for the agent of machine %s to take the unit on", unit.Machine)
	default:
		return u.progress(hook)
	}
}

// machineReason says why a machine has not started. A container that waits for its host has the host's reason too.
func (u unitView) machineReason(id domain.MachineID) string {
	p := u.machines[id]
	reason := u.instanceStatus(p, ShownAttempt(p)).GetMessage()
	if !id.IsContainer() {
		return reason
	}
	switch host := u.machines[id.Host()].Machine; {
	case host == nil:
		return reason
	case !host.Started():
		return reason + ": " + u.machineReason(id.Host())
	case u.AgentDown(*host):
		return fmt.Sprintf("%s; the agent of machine %s is down", reason, id.Host())
	default:
		return reason
	}
}

// progress says how far an agent that is up has come with a hook.
func (u unitView) progress(hook domain.Hook) string {
	if action := u.actionInTheWay(); action != "" {
		return "the unit's hooks wait for " + action
	}
	switch unit, holder := u.Unit, u.lockHolder; {
	case isOfRelation(hook) && unit.Failure == nil:
		return u.inRelation(hook) + u.relationProgress()
	case unit.Running != nil && unit.Running.Hook != hook:
		return fmt.Sprintf("the %s hook follows the %s", hook.Name(), runningSince(*unit.Running))
	case unit.Running != nil:
		return "waiting for the " + runningSince(*unit.Running)
	case unit.Obstacle != "":
		return fmt.Sprintf("cannot run the %s hook: %s", hook.Name(), unit.Obstacle)
	case holder != nil:
		return fmt.Sprintf("the %s hook waits for the lock of machine %s, held by %s for its %s",
			hook.Name(), unit.Machine, holder.Key.Name, runningSince(*holder.Running))
	case unit.Failure != nil:
		return fmt.Sprintf("the failure of the %s hook has been resolved; waiting for the agent to act on that", hook.Name())
	default:
		return fmt.Sprintf("waiting for the %s hook", hook.Name())
	}
}

func runningSince(running domain.RunningHook) string {
	return fmt.Sprintf("%s hook%s, which has been running since %s", running.Hook.Name(), about(running.Hook), running.Since.UTC().Format("2006-01-02 "+clockTime))
}

// failed says how the unit's hook failed, and when it is next tried. It starts as the
// workload's message does, so that a client can show it in that one's place.
func (u unitView) failed() string {
	failure := u.Unit.Failure
	cause := fmt.Sprintf("exit code %d", failure.ExitCode)
	if failure.Reason != "" {
		cause = strings.TrimSuffix(failure.Reason, ".")
	}
	next := "the model does not retry hooks"
	if at, retries := u.nextTry(); retries {
		next = "the next try is at " + at.UTC().Format(clockTime)
	}
	return fmt.Sprintf("%s%s (%s); %s", hookFailed(failure.Hook), about(failure.Hook), cause, next)
}

// remedy says how to get an alive unit out of error.
func (u unitView) remedy() string {
	name := u.Unit.Key.Name
	remedy := ". To try it now: " + command(u.View, "resolved", name)
	// The controllers are not told which files a failed install or upgrade-charm ran with.
	switch kind := u.Unit.Failure.Hook.Kind; {
	case u.Unit.ForceRefresh:
	case !u.Unit.Progress.Installed || kind == domain.UpgradeCharm:
		remedy += fmt.Sprintf(". To give it another charm, refresh %s with --force-units", name.Application())
	case u.hasAnotherCharm():
		remedy += fmt.Sprintf(". It keeps its old charm while it is in error; to replace that, repeat the refresh of %s with --force-units", name.Application())
	}
	return remedy
}

func (u unitView) waitingToGo() string {
	unit, machine := u.Unit, u.UnitContext.Machine
	force := command(u.View, "remove-unit --force", unit.Key.Name)
	switch hook, owes := u.owed(); {
	case !machine.Started():
		return fmt.Sprintf("being removed; machine %s never started, so no hook is run", unit.Machine)
	case machine.Life == domain.Dead:
		return fmt.Sprintf("being removed; machine %s is dead, so no hook is run", unit.Machine)
	case unit.Incarnation == "":
		return "being removed; no agent has taken it on, so no hook is run"
	case u.down():
		return fmt.Sprintf("being removed; the agent of machine %s is down, so the unit goes now, and its last hooks run if the machine returns", unit.Machine)
	case unit.Forced:
		return "being removed by force; it goes within a minute, even if a hook fails or hangs"
	case machine.Held:
		return fmt.Sprintf("being removed, but runs no teardown hook while machine %s is %s", unit.Machine, u.machineReason(unit.Machine))
	case unit.Failure != nil && unit.Running == nil && unit.Resolution == nil:
		return fmt.Sprintf("%s. The unit is being removed; to skip that hook: %s. To wait for none: %s",
			u.failed(), command(u.View, "resolved --no-retry", unit.Key.Name), force)
	case unit.Failure != nil:
		return fmt.Sprintf("being removed; %s. To wait for no hook: %s", u.progress(unit.Failure.Hook), force)
	case owes:
		return fmt.Sprintf("being removed; %s. To wait for no hook: %s", u.progress(hook), force)
	case len(unit.Tasks) > 0 && u.actionInTheWay() != "":
		return fmt.Sprintf("being removed; waiting for %s. To stop waiting: %s", u.actionInTheWay(), force)
	case unit.Running != nil:
		return fmt.Sprintf("being removed; %s. To wait for no hook: %s", u.progress(unit.Running.Hook), force)
	case unit.Obstacle != "":
		return fmt.Sprintf("being removed, but its agent cannot finish: %s. To stop waiting: %s", unit.Obstacle, force)
	default:
		return fmt.Sprintf("being removed; waiting for the agent of machine %s to delete its files", unit.Machine)
	}
}

package status

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	agentAllocating = musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING
	agentExecuting  = musterv1.UnitAgentState_UNIT_AGENT_STATE_EXECUTING
	agentIdle       = musterv1.UnitAgentState_UNIT_AGENT_STATE_IDLE
	agentLost       = musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST
	agentError      = musterv1.UnitAgentState_UNIT_AGENT_STATE_ERROR
)

// unitView is all that one unit's status depends on.
type unitView struct {
	*View
	domain.UnitContext
	goal domain.UnitGoal
	// wantedCharm is the application's, which the unit's may lag.
	wantedCharm domain.Stamp
	machines    map[domain.MachineID]domain.Provisioning
	// lockHolder is the unit whose hook is running on the machine, if there is one. It may be this one.
	lockHolder *domain.Unit
	// actionLockHolder is the same for an action.
	actionLockHolder *domain.Unit
}

func (u unitView) owed() (domain.Hook, bool) { return u.OwedToward(u.goal) }

func (u unitView) down() bool { return u.AgentDown(u.UnitContext.Machine) }

// running leaves out the last report of an agent that is down, whose hook may have died with it.
func (u unitView) running() *domain.RunningHook {
	if u.down() {
		return nil
	}
	return u.Unit.Running
}

// hasAnotherCharm reports whether the unit runs, or is to install, a charm that is not its application's.
func (u unitView) hasAnotherCharm() bool {
	return cmp.Or(u.Unit.Progress.Charm, u.goal.Charm) != u.wantedCharm
}

func (u unitView) describe() *musterv1.Unit {
	unit := u.Unit
	_, owes := u.owed()
	described := &musterv1.Unit{
		Name: string(unit.Key.Name), Life: Life(unit.Life), Machine: string(unit.Machine), Leader: u.Leads(), Principal: string(unit.Principal),
		Agent: u.agent(), Workload: Workload(u.UnitContext), WorkloadVersion: unit.WorkloadVersion,
		OpenPorts:     lists.Map(unit.Ports, func(port domain.OpenPort) string { return port.Range }),
		Storage:       domain.Strings(unit.Storage),
		Settled:       unit.Life == domain.Alive && unit.Failure == nil && !owes,
		MachineFailed: u.machineFailed(unit.Machine),
		Failure:       u.failure(),
	}
	if addresses := domain.PreferredAddresses(u.Instance, cmp.Or(u.Application.Bindings[""], u.Settings.DefaultSpace)); len(addresses) > 0 {
		described.Address = addresses[0].String()
	}
	if u.hasAnotherCharm() {
		described.UpgradingFrom = cmp.Or(unit.Progress.CharmURL, unit.Charm.String())
	}
	if running := u.running(); running != nil {
		described.Running = &musterv1.RunningHook{Hook: running.Hook.Name(), Since: timestamppb.New(running.Since)}
	}
	if !described.GetSettled() {
		described.Waiting = u.waiting()
	}
	if u.down() && unit.Failure == nil {
		described.Workload = u.lostWorkload(unit.Machine, described.GetAgent().GetSince())
	}
	return described
}

func (v View) lostWorkload(machine domain.MachineID, since *timestamppb.Timestamp) *musterv1.WorkloadStatus {
	return &musterv1.WorkloadStatus{State: workloadUnknown, Since: since, Message: fmt.Sprintf("agent lost; see muster show-machine -m %s %s", v.Model.Name, machine)}
}

// agent calls a unit executing while it owes a hook, so that a script that waits for idle is not misled between two hooks.
func (u unitView) agent() *musterv1.UnitAgentStatus {
	unit, machine := u.Unit, u.UnitContext.Machine
	status, since := &musterv1.UnitAgentStatus{State: agentExecuting}, unit.Since
	if unit.ProgressSince.After(since) {
		since = unit.ProgressSince
	}
	if machine.Started() {
		status.Version = machine.Agent.Version
	}
	task, runsTask := unit.StartedTask()
	switch hook, owes := u.owed(); {
	case u.down():
		status.State, status.Message = agentLost, notCommunicating
		since = cmp.Or(u.Presence.Since[unit.Machine], since)
	case unit.Incarnation == "":
		status.State = agentAllocating
	case runsTask:
		status.Message, since = "running action "+task.Action, task.Started
	case unit.Running != nil:
		status.Message, since = runningHook(unit.Running.Hook), unit.Running.Since
	case unit.Failure != nil && unit.Resolution == nil:
		status.State = agentIdle
	case unit.Failure != nil, !owes && unit.Life != domain.Alive:
	case !owes:
		status.State = agentIdle
	case isOfRelation(hook):
		status.Message = u.inRelation(hook)
	case unit.Obstacle != "" || u.lockHolder != nil || u.actionLockHolder != nil:
		status.Message = fmt.Sprintf("waiting to run %s hook", hook.Name())
	default:
		status.Message = runningHook(hook)
	}
	status.Since = timestamppb.New(since)
	return status
}

// nextTry returns when a failed hook is run again without an operator's word, if it is.
func (u unitView) nextTry() (time.Time, bool) {
	failure := u.Unit.Failure
	return failure.At.Add(failure.RetryDelay()), u.Settings.RetryHooks && u.Unit.Resolution == nil
}

func (u unitView) failure() *musterv1.HookFailure {
	failure := u.Unit.Failure
	if failure == nil {
		return nil
	}
	described := describeHookFailure(failure)
	described.Resolved = u.Unit.Resolution != nil
	if at, retries := u.nextTry(); retries {
		described.NextTry = timestamppb.New(at)
	}
	return described
}

func describeHookFailure(failure *domain.HookFailure) *musterv1.HookFailure {
	if failure == nil {
		return nil
	}
	return &musterv1.HookFailure{
		Hook: failure.Hook.Name(), ExitCode: int32(failure.ExitCode), Reason: failure.Reason, Output: failure.Output,
		At: timestamppb.New(failure.At), Tries: int32(failure.Tries),
	}
}

// machineFailed reports whether a machine, or the host that it waits for, will not start unless an operator acts.
func (u unitView) machineFailed(id domain.MachineID) bool {
	machine := u.machines[id].Machine
	if machine == nil || machine.Started() || machine.Life != domain.Alive {
		return false
	}
	return machine.Halted || machine.Held || id.IsContainer() && u.machineFailed(id.Host())
}

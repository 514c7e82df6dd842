package status

import (
	"cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ControllerUnit names the unit that stands for a controller machine.
func ControllerUnit(machine domain.MachineID) domain.UnitName {
	return domain.UnitName(string(domain.ControllerApplication) + "/" + string(machine))
}

// ControllerApplication shows the controller machines as the units of an application with no charm.
func (v View) ControllerApplication(machines []*musterv1.Machine) *musterv1.Application {
	application := &musterv1.Application{
		Name: string(domain.ControllerApplication), Life: musterv1.Life_LIFE_ALIVE, Version: v.Controllers.Cluster.Version,
	}
	for _, machine := range machines {
		application.Units = append(application.Units, v.controllerUnit(machine))
		application.Base = cmp.Or(application.GetBase(), machine.GetBase())
	}
	if wanted := v.Controllers.Wanted(); len(wanted) > 0 {
		application.Constraints = wanted[0].Constraints.String()
	}
	application.Status = ApplicationStatus(domain.Application{}, application.GetUnits())
	return application
}

func (v View) controllerUnit(machine *musterv1.Machine) *musterv1.Unit {
	id, role, agent := domain.MachineID(machine.GetId()), machine.GetController(), machine.GetAgent()
	unit := &musterv1.Unit{
		Name: string(ControllerUnit(id)), Life: musterv1.Life_LIFE_ALIVE, Machine: machine.GetId(), Leader: role.GetLeader(),
		Agent:           &musterv1.UnitAgentStatus{State: agentIdle, Since: agent.GetSince(), Version: agent.GetVersion()},
		Workload:        &musterv1.WorkloadStatus{State: workloadActive, Message: role.GetMessage(), Since: agent.GetSince()},
		WorkloadVersion: agent.GetVersion(),
		MachineFailed:   machine.GetFailure().GetFinal(),
		Settled:         true,
	}
	if addresses := machine.GetAddresses(); len(addresses) > 0 {
		unit.Address = addresses[0]
	}
	switch {
	case role.GetHaState() == musterv1.HAState_HA_STATE_LEAVING:
		unit.Life, unit.Settled, unit.Waiting = musterv1.Life_LIFE_DYING, false, role.GetMessage()
		unit.Agent.State, unit.Workload.State = agentExecuting, workloadMaintenance
	case role.GetVote() == musterv1.Vote_VOTE_ADDING_VOTE:
		unit.Settled, unit.Waiting = false, role.GetMessage()
		unit.Agent.State, unit.Workload.State = agentExecuting, workloadWaiting
	case role.GetMaintenance() != nil:
		unit.Workload.State = workloadMaintenance
	}
	switch {
	case agent.GetState() == musterv1.AgentState_AGENT_STATE_PENDING:
		unit.Agent.State = agentAllocating
	case agent.GetState() == musterv1.AgentState_AGENT_STATE_DOWN, role.GetHaState() == musterv1.HAState_HA_STATE_DOWN:
		unit.Agent.State, unit.Agent.Message = agentLost, notCommunicating
		unit.Workload = v.lostWorkload(id, agent.GetSince())
	}
	return unit
}

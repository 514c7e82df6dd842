package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

// This file sums up a machine, a unit or an application: how well it is, in one word and in one line.

// Health orders things, the worst first.
type Health int

// The degrees of health.
const (
	Failing Health = iota
	Unsettled
	Well
)

// HasFailed reports whether a machine could not be provisioned, or has lost its instance.
func HasFailed(m *musterv1.Machine) bool {
	state := m.GetInstance().GetState()
	return state == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR || state == musterv1.InstanceState_INSTANCE_STATE_ERROR
}

// MachineHealth is Well only if nothing is happening to the machine.
func MachineHealth(m *musterv1.Machine) Health {
	switch state := m.GetAgent().GetState(); {
	case state == musterv1.AgentState_AGENT_STATE_DOWN, HasFailed(m), m.GetInstance().GetPoweredOff():
		return Failing
	case state != musterv1.AgentState_AGENT_STATE_STARTED, Life(m.GetLife()) != "",
		m.GetInstance().GetState() != musterv1.InstanceState_INSTANCE_STATE_RUNNING,
		m.GetActivity()+m.GetAgent().GetMessage()+m.GetController().GetMessage() != "":
		return Unsettled
	default:
		return Well
	}
}

// WorkloadHealth judges a workload's state alone.
func WorkloadHealth(state musterv1.WorkloadState) Health {
	switch state {
	case musterv1.WorkloadState_WORKLOAD_STATE_ERROR, musterv1.WorkloadState_WORKLOAD_STATE_BLOCKED:
		return Failing
	case musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE, musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN:
		// Many charms never set a status.
		return Well
	default:
		return Unsettled
	}
}

// UnitHealth judges a unit's workload and its agent.
func UnitHealth(unit *musterv1.Unit) Health {
	switch workload := WorkloadHealth(unit.GetWorkload().GetState()); {
	case unit.GetAgent().GetState() == musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST:
		return Failing
	case unit.GetWaiting() != "" || unit.GetRunning() != nil:
		return min(workload, Unsettled)
	default:
		return workload
	}
}

// ApplicationHealth is no better than that of the application's worst unit.
func ApplicationHealth(application *musterv1.Application) Health {
	worst := WorkloadHealth(application.GetStatus().GetState())
	if application.GetRefresh() != nil || Life(application.GetLife()) != "" {
		worst = min(worst, Unsettled)
	}
	for _, unit := range application.GetUnits() {
		worst = min(worst, UnitHealth(unit))
	}
	return worst
}

// WorstFirst keeps the order of those that are equally well.
func WorstFirst[T any](items []T, healthOf func(T) Health) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(healthOf(a), healthOf(b)) })
}

// MachineState is the one word that a machine is counted under.
func MachineState(m *musterv1.Machine) string {
	if HasFailed(m) {
		return Instance(m)
	}
	return Agent(m)
}

// UnitState is the one word that a unit is counted under.
func UnitState(unit *musterv1.Unit) string {
	if unit.GetAgent().GetState() == musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST {
		return UnitAgent(unit.GetAgent())
	}
	return Workload(unit.GetWorkload())
}

// MachineMessage is all that a machine's row in status says of it.
func MachineMessage(m *musterv1.Machine) string { return messageWith(m, InstanceMessage(m)) }

// BriefMessage is MachineMessage without what a cloud says of an instance that is simply running.
func BriefMessage(m *musterv1.Machine) string {
	if m.GetInstance().GetState() == musterv1.InstanceState_INSTANCE_STATE_RUNNING && m.GetAgent().GetState() != musterv1.AgentState_AGENT_STATE_PENDING {
		return messageWith(m, "")
	}
	return MachineMessage(m)
}

// MachineCause is BriefMessage for a line that has given MachineState.
func MachineCause(m *musterv1.Machine) string {
	return strings.TrimPrefix(BriefMessage(m), MachineState(m)+": ")
}

func messageWith(m *musterv1.Machine, instance string) string {
	var removal string
	if Life(m.GetLife()) != "" {
		removal = "being removed"
	}
	if HasFailed(m) {
		instance = Instance(m) + ": " + instance
	}
	if instance != "" && strings.HasSuffix(m.GetController().GetMessage(), instance) {
		// A controller that is waiting for its instance has said so already.
		instance = ""
	}
	return Join(removal, m.GetActivity(), instance, m.GetAgent().GetMessage(), m.GetController().GetMessage(), lockNote(m))
}

func lockNote(m *musterv1.Machine) string {
	if pending := m.GetPendingLock(); pending != nil && !pending.GetNoInstance() {
		return pending.GetMessage()
	}
	if m.GetLocked() {
		return "locked"
	}
	return ""
}

// ApplicationMessage is all that an application's row in status says of it.
func ApplicationMessage(application *musterv1.Application) string {
	said := application.GetStatus().GetMessage()
	var removal string
	if Life(application.GetLife()) != "" && !strings.HasPrefix(said, "being removed") {
		removal = "being removed"
	}
	return Join(removal, Refresh(application), said)
}

// Scale is the number of units, or "2/3" if only two have a working agent.
func Scale(application *musterv1.Application) string {
	total := len(application.GetUnits())
	up := len(lists.Filter(application.GetUnits(), func(unit *musterv1.Unit) bool {
		state := unit.GetAgent().GetState()
		return state == musterv1.UnitAgentState_UNIT_AGENT_STATE_IDLE || state == musterv1.UnitAgentState_UNIT_AGENT_STATE_EXECUTING
	}))
	if up == total {
		return strconv.Itoa(total)
	}
	return fmt.Sprintf("%d/%d", up, total)
}

// Ports names each protocol once: "icmp 80,443/tcp 53/udp".
func Ports(ports []string) string {
	byProtocol := map[string][]string{}
	for _, port := range ports {
		numbers, protocol, _ := strings.Cut(port, "/")
		byProtocol[protocol] = append(byProtocol[protocol], numbers)
	}
	var groups []string
	for _, protocol := range slices.Sorted(maps.Keys(byProtocol)) {
		groups = append(groups, strings.TrimSuffix(strings.Join(byProtocol[protocol], ",")+"/"+protocol, "/"))
	}
	return strings.Join(groups, " ")
}

package statuscmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// This file decides which machines and units are alike, and which need attention.

const (
	// mostUngrouped is the most rows that a table on a terminal has before those that are alike share one.
	mostUngrouped = 20
	// smallestGroup is the fewest that share a row.
	smallestGroup = 3
)

// health orders rows, the worst first.
type health int

const (
	failing health = iota
	unsettled
	well
)

func machineHealth(m *musterv1.Machine) health {
	switch state := m.GetAgent().GetState(); {
	case state == musterv1.AgentState_AGENT_STATE_DOWN, hasFailed(m), m.GetInstance().GetPoweredOff():
		return failing
	case state != musterv1.AgentState_AGENT_STATE_STARTED, describe.Life(m.GetLife()) != "",
		m.GetInstance().GetState() != musterv1.InstanceState_INSTANCE_STATE_RUNNING,
		m.GetActivity()+m.GetAgent().GetMessage()+m.GetController().GetMessage() != "":
		return unsettled
	default:
		return well
	}
}

func workloadHealth(state musterv1.WorkloadState) health {
	switch state {
	case musterv1.WorkloadState_WORKLOAD_STATE_ERROR, musterv1.WorkloadState_WORKLOAD_STATE_BLOCKED:
		return failing
	case musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE, musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN:
		// Many charms never set a status.
		return well
	default:
		return unsettled
	}
}

func unitHealth(unit *musterv1.Unit) health {
	switch workload := workloadHealth(unit.GetWorkload().GetState()); {
	case unit.GetAgent().GetState() == musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST:
		return failing
	case unit.GetWaiting() != "" || unit.GetRunning() != nil:
		return min(workload, unsettled)
	default:
		return workload
	}
}

func applicationHealth(application *musterv1.Application) health {
	worst := workloadHealth(application.GetStatus().GetState())
	if application.GetRefresh() != nil || describe.Life(application.GetLife()) != "" {
		worst = min(worst, unsettled)
	}
	for _, unit := range application.GetUnits() {
		worst = min(worst, unitHealth(unit))
	}
	return worst
}

// worstFirst keeps the order of those that are equally well.
func worstFirst[T any](items []T, healthOf func(T) health) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(healthOf(a), healthOf(b)) })
}

func machineNames(m *musterv1.Machine) []string {
	host, _, _ := strings.Cut(m.GetId(), "/")
	return []string{m.GetId(), host, describe.Node(m), m.GetHostname()}
}

// machineLikeness is the same for machines that may share a row. A controller shares with none.
func machineLikeness(m *musterv1.Machine) string {
	if m.GetController() != nil {
		return m.GetId()
	}
	return fmt.Sprintln(describe.Agent(m), m.GetLabel(), m.GetBase(), strings.Contains(m.GetId(), "/"), alike.Gist(briefMessage(m), machineNames(m)...))
}

// unitLikeness returns a function that is the same for units that may share a row.
func (r report) unitLikeness() func(*musterv1.Unit) string {
	machines := describe.ByID(r.GetMachines())
	return func(unit *musterv1.Unit) string {
		application, _, _ := strings.Cut(unit.GetName(), "/")
		own := append(machineNames(machines[unit.GetMachine()]), unit.GetName())
		return fmt.Sprintln(application, describe.Workload(unit.GetWorkload()), describe.UnitAgent(unit.GetAgent()), alike.Gist(r.unitMessage(unit), own...))
	}
}

// membersCell names a group's members in a narrow column, and says whether it names them all.
func membersCell(names []string) (cell string, whole bool) {
	const widest = 16
	ranges := alike.Ranges(names)
	if cell = strings.Join(ranges, ","); len(cell) <= widest || len(ranges) == 1 {
		return cell, true
	}
	return ranges[0] + ",...", false
}

// sharedMessage returns the message that all of a group have, or else the first one's, saying whose it is.
func sharedMessage[T any](group []T, firstName string, message func(T) string) string {
	first := message(group[0])
	if slices.ContainsFunc(group, func(member T) bool { return message(member) != first }) {
		return "such as " + firstName + ": " + first
	}
	return first
}

// distinctCell lists the different values that a group has, or counts them if they are many.
func distinctCell[T any](group []T, plural string, value func(T) string) string {
	const widest = 12
	values := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lists.Map(group, value)))), func(v string) bool { return v == "" })
	if cell := strings.Join(values, ","); len(cell) <= widest || len(values) == 1 {
		return cell
	}
	return fmt.Sprintf("%d %s", len(values), plural)
}

// arrange returns the rows of a table. On a terminal the worst come first, and in a long table those that are alike share one.
func arrange[T any](r report, items []T, healthOf func(T) health, likeness func(T) string) [][]T {
	if r.width > 0 {
		items = worstFirst(items, healthOf)
	}
	if r.groups(len(items)) {
		return alike.Group(items, smallestGroup, likeness)
	}
	return slices.Collect(slices.Chunk(items, 1))
}

// groups reports whether a table with so many rows is grouped.
func (r report) groups(rows int) bool { return r.width > 0 && rows > mostUngrouped }

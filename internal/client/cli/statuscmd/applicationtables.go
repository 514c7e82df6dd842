package statuscmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func (r report) units() []*musterv1.Unit { return describe.Units(r.GetApplications()) }

func writeApplicationTable(w io.Writer, r report) error {
	const statusColumn = 2
	table := r.table("Exposed", "Rev", "Channel", "Charm", "Version")
	table.Row("App", "Version", "Status", "Scale", "Charm", "Channel", "Rev", "Exposed", "Message")
	applications := r.GetApplications()
	if r.width > 0 {
		applications = describe.WorstFirst(applications, describe.ApplicationHealth)
	}
	for _, application := range applications {
		charm, status := application.GetCharm(), application.GetStatus()
		exposed := "no"
		if application.GetExposed() {
			exposed = "yes"
		}
		table.Row(application.GetName(), versionCell(application.GetVersion()), describe.Workload(status), fmt.Sprintf("%5s", describe.Scale(application)),
			charm.GetName(), charm.GetChannel(), fmt.Sprintf("%3d", charm.GetRevision()), exposed,
			describe.ApplicationMessage(application))
		table.Paint(statusColumn, workloadColors[status.GetState()])
		if describe.ApplicationHealth(application) == describe.Well {
			table.Brief()
		}
	}
	return table.Write(w)
}

// versionCell keeps a long version from pushing the other columns off the screen.
func versionCell(version string) string {
	const widest, mark = 15, "..."
	if letters := []rune(version); len(letters) > widest {
		return string(letters[:widest-len(mark)]) + mark
	}
	return version
}

func writeUnitTable(w io.Writer, r report) error {
	const workloadColumn, agentColumn = 1, 2
	table := r.table("Ports", "Public address")
	table.Row("Unit", "Workload", "Agent", "Machine", "Public address", "Ports", "Message")
	rows, nested := r.unitRows()
	for _, group := range rows {
		unit, names := group[0], lists.Map(group, (*musterv1.Unit).GetName)
		name, whole := membersCell(names)
		machine, address, said := unit.GetMachine(), unit.GetAddress(), describe.SharedMessage(group, unit.GetName(), r.unitMessage)
		switch {
		case len(group) > 1:
			machine, address = fmt.Sprintf("(%d units)", len(group)), ""
		case nested[name]:
			name, machine = "  "+name, ""
		}
		if len(group) == 1 && unit.GetLeader() {
			name += "*"
		}
		if !whole && describe.UnitHealth(unit) != describe.Well {
			said = describe.Join(alike.List(names), said)
		}
		ports := distinctCell(group, "sets", func(unit *musterv1.Unit) string { return describe.Ports(unit.GetOpenPorts()) })
		table.Row(name, describe.Workload(unit.GetWorkload()), describe.UnitAgent(unit.GetAgent()), machine, address, ports, said)
		table.Paint(workloadColumn, workloadColors[unit.GetWorkload().GetState()])
		table.Paint(agentColumn, unitAgentColors[unit.GetAgent().GetState()])
		if describe.UnitHealth(unit) == describe.Well {
			table.Brief()
		}
	}
	return table.Write(w)
}

func (r report) unitMessage(unit *musterv1.Unit) string {
	return describe.UnitMessage(unit, r.GetTimestamp().AsTime())
}

// unitRows keeps subordinates under their principals, unless the table is grouped. A leader has a row of its own.
func (r report) unitRows() (rows [][]*musterv1.Unit, nested map[string]bool) {
	if all, likeness := r.units(), describe.UnitLikeness(r.StatusResponse); r.groups(len(all)) {
		return arrange(r, all, describe.UnitHealth, func(unit *musterv1.Unit) string { return fmt.Sprint(unit.GetLeader(), likeness(unit)) }), nil
	}
	units, nested := r.nestedUnits()
	if r.width > 0 {
		principal := func(unit *musterv1.Unit) string { return cmp.Or(unit.GetPrincipal(), unit.GetName()) }
		units = slices.Concat(describe.WorstFirst(alike.Group(units, 1, principal), func(family []*musterv1.Unit) describe.Health {
			return slices.Min(lists.Map(family, describe.UnitHealth))
		})...)
	}
	return slices.Collect(slices.Chunk(units, 1)), nested
}

var (
	workloadColors = map[musterv1.WorkloadState]command.Color{
		musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE:      command.Green,
		musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN:     command.Yellow,
		musterv1.WorkloadState_WORKLOAD_STATE_WAITING:     command.Yellow,
		musterv1.WorkloadState_WORKLOAD_STATE_MAINTENANCE: command.Yellow,
		musterv1.WorkloadState_WORKLOAD_STATE_BLOCKED:     command.Red,
		musterv1.WorkloadState_WORKLOAD_STATE_ERROR:       command.Red,
	}
	unitAgentColors = map[musterv1.UnitAgentState]command.Color{
		musterv1.UnitAgentState_UNIT_AGENT_STATE_IDLE:       command.Green,
		musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING: command.Yellow,
		musterv1.UnitAgentState_UNIT_AGENT_STATE_EXECUTING:  command.Yellow,
		musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST:       command.Red,
	}
)

// unitLine is a unit in the formats line, oneline and short.
func unitLine(unit *musterv1.Unit) string {
	return strings.TrimSpace(fmt.Sprintf("- %s: %s (agent:%s, workload:%s) %s", unit.GetName(), unit.GetAddress(),
		describe.UnitAgent(unit.GetAgent()), describe.Workload(unit.GetWorkload()), describe.Ports(unit.GetOpenPorts())))
}

package statuscmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// units returns every application's units, in order.
func (r report) units() (units []*musterv1.Unit) {
	for _, application := range r.GetApplications() {
		units = append(units, application.GetUnits()...)
	}
	return units
}

func writeApplicationTable(w io.Writer, r report) error {
	const statusColumn = 2
	table := r.table("Exposed", "Rev", "Channel", "Charm", "Version")
	table.Row("App", "Version", "Status", "Scale", "Charm", "Channel", "Rev", "Exposed", "Message")
	applications := r.GetApplications()
	if r.width > 0 {
		applications = worstFirst(applications, applicationHealth)
	}
	for _, application := range applications {
		charm, status := application.GetCharm(), application.GetStatus()
		var removal string
		if describe.Life(application.GetLife()) != "" && !strings.HasPrefix(status.GetMessage(), "being removed") {
			removal = "being removed"
		}
		exposed := "no"
		if application.GetExposed() {
			exposed = "yes"
		}
		table.Row(application.GetName(), versionCell(application.GetVersion()), describe.Workload(status), fmt.Sprintf("%5s", scale(application)),
			charm.GetName(), charm.GetChannel(), fmt.Sprintf("%3d", charm.GetRevision()), exposed,
			describe.Join(removal, describe.Refresh(application), status.GetMessage()))
		table.Paint(statusColumn, workloadColors[status.GetState()])
		if applicationHealth(application) == well {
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

// scale is the number of units, or "2/3" if only two have a working agent.
func scale(application *musterv1.Application) string {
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

func writeUnitTable(w io.Writer, r report) error {
	const workloadColumn, agentColumn = 1, 2
	table := r.table("Ports", "Public address")
	table.Row("Unit", "Workload", "Agent", "Machine", "Public address", "Ports", "Message")
	rows, nested := r.unitRows()
	for _, group := range rows {
		unit, names := group[0], lists.Map(group, (*musterv1.Unit).GetName)
		name, whole := membersCell(names)
		machine, address, said := unit.GetMachine(), unit.GetAddress(), sharedMessage(group, unit.GetName(), r.unitMessage)
		switch {
		case len(group) > 1:
			machine, address = fmt.Sprintf("(%d units)", len(group)), ""
		case nested[name]:
			name, machine = "  "+name, ""
		}
		if len(group) == 1 && unit.GetLeader() {
			name += "*"
		}
		if !whole && unitHealth(unit) != well {
			said = describe.Join(alike.List(names), said)
		}
		ports := distinctCell(group, "sets", func(unit *musterv1.Unit) string { return portsCell(unit.GetOpenPorts()) })
		table.Row(name, describe.Workload(unit.GetWorkload()), describe.UnitAgent(unit.GetAgent()), machine, address, ports, said)
		table.Paint(workloadColumn, workloadColors[unit.GetWorkload().GetState()])
		table.Paint(agentColumn, unitAgentColors[unit.GetAgent().GetState()])
		if unitHealth(unit) == well {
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
	if all, likeness := r.units(), r.unitLikeness(); r.groups(len(all)) {
		return arrange(r, all, unitHealth, func(unit *musterv1.Unit) string { return fmt.Sprint(unit.GetLeader(), likeness(unit)) }), nil
	}
	units, nested := r.nestedUnits()
	if r.width > 0 {
		principal := func(unit *musterv1.Unit) string { return cmp.Or(unit.GetPrincipal(), unit.GetName()) }
		units = slices.Concat(worstFirst(alike.Group(units, 1, principal), func(family []*musterv1.Unit) health {
			return slices.Min(lists.Map(family, unitHealth))
		})...)
	}
	return slices.Collect(slices.Chunk(units, 1)), nested
}

// portsCell names each protocol once: "icmp 80,443/tcp 53/udp".
func portsCell(ports []string) string {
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
		describe.UnitAgent(unit.GetAgent()), describe.Workload(unit.GetWorkload()), portsCell(unit.GetOpenPorts())))
}

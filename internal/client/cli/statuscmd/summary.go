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

// mostCauses bounds the summary's list of what needs attention, for machines and for units.
const mostCauses = 10

// machineState is the one word that a machine is counted under.
func machineState(m *musterv1.Machine) string {
	if hasFailed(m) {
		return describe.Instance(m)
	}
	return describe.Agent(m)
}

// machineCause is a machine's message, for a line that has given its state.
func machineCause(m *musterv1.Machine) string {
	return strings.TrimPrefix(briefMessage(m), machineState(m)+": ")
}

// unitState is the one word that a unit is counted under.
func unitState(unit *musterv1.Unit) string {
	if unit.GetAgent().GetState() == musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST {
		return describe.UnitAgent(unit.GetAgent())
	}
	return describe.Workload(unit.GetWorkload())
}

func countBy[T any](items []T, key func(T) string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

// tally returns text such as "2 down, 198 started".
func tally(counts map[string]int) string {
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(counts)), func(state string) string { return fmt.Sprint(counts[state], " ", state) }), ", ")
}

// headline counts what has failed, and is "" if nothing has.
func (r report) headline() string {
	var parts []string
	if failed := lists.Filter(r.GetMachines(), func(m *musterv1.Machine) bool { return machineHealth(m) == failing }); len(failed) > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d machines (%s)", len(failed), len(r.GetMachines()), tally(countBy(failed, machineState))))
	}
	if failed := lists.Filter(r.units(), func(unit *musterv1.Unit) bool { return unitHealth(unit) == failing }); len(failed) > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d units (%s)", len(failed), len(r.units()), tally(countBy(failed, unitState))))
	}
	if len(parts) == 0 {
		return ""
	}
	return "Needs attention: " + strings.Join(parts, "; ")
}

// causes returns a line for each different thing that is not well, the worst first.
func causes[T any](items []T, noun string, healthOf func(T) health, likeness, name, state, message func(T) string) []string {
	unwell := worstFirst(lists.Filter(items, func(item T) bool { return healthOf(item) != well }), healthOf)
	lines := lists.Map(alike.Group(unwell, 1, likeness), func(group []T) string {
		first := noun + " " + name(group[0])
		subject := first
		if len(group) > 1 {
			subject = fmt.Sprintf("%d %ss (%s)", len(group), noun, alike.List(lists.Map(group, name)))
		}
		return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", subject, state(group[0]), sharedMessage(group, first, message)), ": ")
	})
	if more := len(lines) - mostCauses; more > 0 {
		return append(lines[:mostCauses], fmt.Sprintf("and %d more causes among the %ss; the tabular format has them all", more, noun))
	}
	return lines
}

func writeCauses(w io.Writer, r report) error {
	found := slices.Concat(
		causes(r.GetMachines(), "machine", machineHealth, machineLikeness, (*musterv1.Machine).GetId, machineState, machineCause),
		causes(r.units(), "unit", unitHealth, r.unitLikeness(), (*musterv1.Unit).GetName, unitState, r.unitMessage))
	if len(found) == 0 {
		return nil
	}
	const first, rest = "  ", "    "
	lines := []string{"# Not settled:"}
	for _, cause := range found {
		margin := first
		for _, line := range command.Wrap(cause, max(r.width-len(rest), 0)) {
			lines, margin = append(lines, margin+line), rest
		}
	}
	return command.WriteLines(w, append(lines, "")...)
}

func writeSummary(w io.Writer, r report) error {
	table := r.table()
	section := func(title string, total int, rows map[string]string) {
		table.Row("# "+title+":", fmt.Sprintf("(%d)", total))
		for _, name := range slices.Sorted(maps.Keys(rows)) {
			table.Row("  "+name+":", rows[name])
		}
	}
	optional := func(title string, total int, rows map[string]string) {
		if len(rows) > 0 {
			table.Row()
			section(title, total, rows)
		}
	}
	machines, units := r.GetMachines(), r.units()
	controllers := lists.Filter(machines, func(m *musterv1.Machine) bool { return m.GetController() != nil })
	labels, zones, scales := statesBy(machines, (*musterv1.Machine).GetLabel), statesBy(machines, zoneOf), map[string]string{}
	for _, application := range r.GetApplications() {
		scales[application.GetName()] = scale(application)
	}
	section("Machines", len(machines), numbers(countBy(machines, machineState)))
	optional("Controllers", len(controllers), numbers(countBy(controllers, describe.Vote)))
	optional("Labels", len(labels), labels)
	optional("Zones", len(zones), zones)
	optional("Units", len(units), numbers(countBy(units, func(unit *musterv1.Unit) string { return describe.Workload(unit.GetWorkload()) })))
	optional("Applications", len(scales), scales)
	return cmp.Or(writeCauses(w, r), table.Write(w))
}

func numbers(counts map[string]int) map[string]string {
	texts := map[string]string{}
	for name, count := range counts {
		texts[name] = strconv.Itoa(count)
	}
	return texts
}

// statesBy tallies the states of the machines that have each value, such as each label.
func statesBy(machines []*musterv1.Machine, value func(*musterv1.Machine) string) map[string]string {
	tallies := map[string]string{}
	for _, group := range alike.Group(machines, 1, value) {
		if name := value(group[0]); name != "" {
			tallies[name] = tally(countBy(group, machineState))
		}
	}
	return tallies
}

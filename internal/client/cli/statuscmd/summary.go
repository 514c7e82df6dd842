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
	if failed := lists.Filter(r.GetMachines(), func(m *musterv1.Machine) bool { return describe.MachineHealth(m) == describe.Failing }); len(failed) > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d machines (%s)", len(failed), len(r.GetMachines()), tally(countBy(failed, describe.MachineState))))
	}
	if failed := lists.Filter(r.units(), func(unit *musterv1.Unit) bool { return describe.UnitHealth(unit) == describe.Failing }); len(failed) > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d units (%s)", len(failed), len(r.units()), tally(countBy(failed, describe.UnitState))))
	}
	if len(parts) == 0 {
		return ""
	}
	return "Needs attention: " + strings.Join(parts, "; ")
}

func causeLines(causes []describe.Cause) []string {
	lines := lists.Map(causes, func(cause describe.Cause) string {
		return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", cause.Subject(), cause.State, cause.Message), ": ")
	})
	if more := len(lines) - mostCauses; more > 0 {
		return append(lines[:mostCauses], fmt.Sprintf("and %d more causes among the %ss; the tabular format has them all", more, causes[0].Noun))
	}
	return lines
}

func writeCauses(w io.Writer, r report) error {
	found := slices.Concat(causeLines(describe.MachineCauses(r.StatusResponse)), causeLines(describe.UnitCauses(r.StatusResponse)))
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
		scales[application.GetName()] = describe.Scale(application)
	}
	section("Machines", len(machines), numbers(countBy(machines, describe.MachineState)))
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
			tallies[name] = tally(countBy(group, describe.MachineState))
		}
	}
	return tallies
}

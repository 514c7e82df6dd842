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
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func writeStatusTables(w io.Writer, r report) error {
	model := r.GetModel()
	var table command.Table
	table.Row("Model", "Controller", "Cloud/Region", "Version", "SLA", "Timestamp")
	var notes string
	if r.GetSuperseded() != "" {
		notes = "(superseded)"
	} else if r.GetStale() != nil {
		notes = "(stale)"
	} else if describe.Life(model.GetLife()) != "" {
		notes = "(destroying)"
	}
	table.Row(model.GetName(), r.controller, describe.CloudRegion(model.GetCloud(), model.GetRegion()),
		model.GetVersion(), noSLA, r.times.Clock(r.GetTimestamp()), notes)
	err := table.Write(w)
	if upgrade := model.GetUpgrade(); upgrade != "" {
		err = cmp.Or(err, command.WriteLines(w, "", upgrade))
	}
	if len(r.GetApplications()) > 0 {
		err = cmp.Or(err, command.WriteLines(w, ""), writeApplicationTable(w, r))
	}
	if len(r.units()) > 0 {
		err = cmp.Or(err, command.WriteLines(w, ""), writeUnitTable(w, r))
	}
	if len(r.GetMachines()) > 0 {
		err = cmp.Or(err, command.WriteLines(w, ""), writeMachineTable(w, r))
	}
	if relations := r.tabledRelations(); len(relations) > 0 {
		err = cmp.Or(err, command.WriteLines(w, ""), writeRelationTable(w, relations))
	}
	return err
}

func writeMachineTable(w io.Writer, r report) error {
	const stateColumn, voteColumn = 1, 6
	table := command.Table{Colored: r.colored}
	table.Row("Machine", "State", "Address", "Inst id", "Base", "AZ", "Vote", "Message")
	for _, m := range r.GetMachines() {
		table.Row(m.GetId(), describe.Agent(m), bestAddress(m),
			cmp.Or(describe.Node(m), "pending"), m.GetBase(), m.GetInstance().GetZone(), voteCell(m), messageCell(m))
		table.Paint(stateColumn, stateColor(m))
	}
	if !slices.ContainsFunc(r.GetMachines(), func(m *musterv1.Machine) bool { return m.GetController() != nil }) {
		table.Omit(voteColumn)
	}
	return table.Write(w)
}

func voteCell(m *musterv1.Machine) string {
	switch {
	case m.GetController().GetLeader():
		return describe.Vote(m) + " (leader)"
	case m.GetController().GetHaState() == musterv1.HAState_HA_STATE_STANDBY:
		return describe.Vote(m) + " (standby)"
	default:
		return describe.Vote(m)
	}
}

func messageCell(m *musterv1.Machine) string {
	var removal string
	if describe.Life(m.GetLife()) != "" {
		removal = "being removed"
	}
	instance := describe.InstanceMessage(m)
	if hasFailed(m) {
		instance = describe.Instance(m) + ": " + instance
	}
	if instance != "" && strings.HasSuffix(m.GetController().GetMessage(), instance) {
		// A controller that is waiting for its instance has said so already.
		instance = ""
	}
	return describe.Join(removal, instance, m.GetAgent().GetMessage(), m.GetController().GetMessage())
}

func hasFailed(m *musterv1.Machine) bool {
	state := m.GetInstance().GetState()
	return state == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR || state == musterv1.InstanceState_INSTANCE_STATE_ERROR
}

func stateColor(m *musterv1.Machine) command.Color {
	switch state := m.GetAgent().GetState(); {
	case state == musterv1.AgentState_AGENT_STATE_DOWN, hasFailed(m):
		return command.Red
	case state == musterv1.AgentState_AGENT_STATE_STARTED:
		return command.Green
	default:
		return command.Yellow
	}
}

// writeLines lists the units, as Juju does, and then the machines that have none.
func writeLines(w io.Writer, r report) error {
	var lines []string
	hasUnit := map[string]bool{}
	units, nested := r.nestedUnits()
	for _, unit := range units {
		line := unitLine(unit)
		if nested[unit.GetName()] {
			line = "  " + line
		}
		lines, hasUnit[unit.GetMachine()] = append(lines, line), true
	}
	for _, m := range r.GetMachines() {
		if hasUnit[m.GetId()] {
			continue
		}
		line := "- " + m.GetId() + ":"
		if address := bestAddress(m); address != "" {
			line += " " + address
		}
		line += " (agent:" + describe.Agent(m) + ", instance:" + describe.Instance(m)
		if m.GetController() != nil {
			line += ", controller:" + describe.Vote(m)
		}
		if m.GetController().GetLeader() {
			line += ", leader"
		}
		lines = append(lines, line+")")
	}
	return command.WriteLines(w, lines...)
}

func writeSummary(w io.Writer, r report) error {
	states, votes := map[string]int{}, map[string]int{}
	for _, m := range r.GetMachines() {
		if hasFailed(m) {
			states[describe.Instance(m)]++
		} else {
			states[describe.Agent(m)]++
		}
		if m.GetController() != nil {
			votes[describe.Vote(m)]++
		}
	}
	var table command.Table
	section := func(title string, counts map[string]int) {
		total := 0
		for _, count := range counts {
			total += count
		}
		table.Row(title, fmt.Sprintf("(%d)", total))
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			table.Row("  "+name+":", strconv.Itoa(counts[name]))
		}
	}
	section("# Machines:", states)
	if len(votes) > 0 {
		table.Row()
		section("# Controllers:", votes)
	}
	if applications := r.GetApplications(); len(applications) > 0 {
		workloads := map[string]int{}
		for _, unit := range r.units() {
			workloads[describe.Workload(unit.GetWorkload())]++
		}
		table.Row()
		section("# Units:", workloads)
		table.Row()
		table.Row("# Applications:", fmt.Sprintf("(%d)", len(applications)))
		for _, application := range applications {
			table.Row("  "+application.GetName()+":", scale(application))
		}
	}
	return table.Write(w)
}

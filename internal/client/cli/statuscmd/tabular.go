package statuscmd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func writeStatusTables(w io.Writer, r report) error {
	model := r.GetModel()
	table := r.table("SLA", "Timestamp", "Cloud/Region")
	table.Row("Model", "Controller", "Cloud/Region", "Version", "SLA", "Timestamp", "")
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
		err = cmp.Or(err, command.WriteLines(w, ""), command.WriteLines(w, command.Wrap(upgrade, r.width)...))
	}
	if headline := r.headline(); headline != "" && r.width > 0 {
		err = cmp.Or(err, command.WriteLines(w, ""), command.WriteLines(w, command.Wrap(headline, r.width)...))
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
		err = cmp.Or(err, command.WriteLines(w, ""), writeRelationTable(w, r, relations))
	}
	if r.groups(max(len(r.GetMachines()), len(r.units()))) {
		err = cmp.Or(err, command.WriteLines(w, "", "To list each one, add --wide."))
	}
	return err
}

func writeMachineTable(w io.Writer, r report) error {
	const stateColumn = 1
	table := r.table("Base", "AZ", "Address")
	table.Row("Machine", "State", "Address", "Inst id", "Base", "AZ", "Vote", "Label", "Message")
	message := describe.MachineMessage
	if r.width > 0 {
		message = describe.BriefMessage
	}
	for _, group := range arrange(r, r.GetMachines(), describe.MachineHealth, describe.MachineLikeness) {
		m, ids := group[0], lists.Map(group, (*musterv1.Machine).GetId)
		id, whole := membersCell(ids)
		address, node, said := bestAddress(m), cmp.Or(describe.Node(m), "pending"), describe.SharedMessage(group, "machine "+m.GetId(), message)
		if len(group) > 1 {
			address, node = "", fmt.Sprintf("(%d machines)", len(group))
		}
		if !whole && describe.MachineHealth(m) != describe.Well {
			said = describe.Join("machines "+alike.List(ids), said)
		}
		table.Row(id, describe.Agent(m), address, node, m.GetBase(), distinctCell(group, "zones", zoneOf), voteCell(m), m.GetLabel(), said)
		table.Paint(stateColumn, stateColor(m))
	}
	table.OmitEmpty("Vote", "Label")
	return table.Write(w)
}

func zoneOf(m *musterv1.Machine) string { return m.GetInstance().GetZone() }

// table returns one that fits the terminal, if need be without the columns of these headings.
func (r report) table(expendable ...string) *command.Table {
	return &command.Table{Colored: r.colored, Width: r.width, Expendable: expendable}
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

func stateColor(m *musterv1.Machine) command.Color {
	switch state := m.GetAgent().GetState(); {
	case state == musterv1.AgentState_AGENT_STATE_DOWN, describe.HasFailed(m):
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

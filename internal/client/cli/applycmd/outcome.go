package applycmd

import (
	"cmp"
	"io"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// action is what is done about one machine.
type action string

const (
	keep    action = "keep"
	add     action = "add"
	adopt   action = "adopt"
	remove  action = "remove"
	surplus action = "surplus"
)

var actions = map[musterv1.Fate]action{
	musterv1.Fate_FATE_ADDED:   add,
	musterv1.Fate_FATE_ADOPTED: adopt,
	musterv1.Fate_FATE_REMOVED: remove,
	musterv1.Fate_FATE_SURPLUS: surplus,
}

func (a action) changes() bool { return a != keep && a != surplus }

type outcome struct {
	Changed          bool           `json:"changed" yaml:"changed"`
	ControllersAdded []string       `json:"controllers-added,omitempty" yaml:"controllers-added,omitempty"`
	Machines         []machineEntry `json:"machines" yaml:"machines"`
	Model            string         `json:"model" yaml:"model"`
	// Changes is what is done besides to labelled machines. Prospects is given by a dry run that deploys.
	Changes   []bundlecmd.Change  `json:"changes,omitempty" yaml:"changes,omitempty"`
	Prospects []describe.Prospect `json:"prospects,omitempty" yaml:"prospects,omitempty"`
}

type machineEntry struct {
	ID     string `json:"id" yaml:"id"`
	Label  string `json:"label" yaml:"label"`
	Action action `json:"action" yaml:"action"`
	Note   string `json:"note,omitempty" yaml:"note,omitempty"`
	// Hostname and where are given for a machine that is removed.
	Hostname string `json:"hostname,omitempty" yaml:"hostname,omitempty"`
	where    string
}

func outcomeOf(model string, whole *musterv1.DeployBundleResponse, machines describe.Machines) outcome {
	response := whole.GetDeclaration()
	result := outcome{Model: model, ControllersAdded: response.GetControllersAdded(), Machines: []machineEntry{}}
	result.Changes, result.Prospects = bundlecmd.Changes(whole), lists.Map(whole.GetProspects(), describe.ProspectOf)
	result.Changed = len(result.ControllersAdded)+len(result.Changes) > 0
	for _, m := range response.GetMachines() {
		entry := machineEntry{ID: m.GetId(), Label: m.GetLabel(), Action: cmp.Or(actions[m.GetFate()], keep), Note: m.GetNote()}
		if entry.Action == remove {
			entry.Hostname, entry.where = machines.Hostname(entry.ID), machines.Where(entry.ID)
		}
		result.Machines = append(result.Machines, entry)
		result.Changed = result.Changed || entry.Action.changes()
	}
	return result
}

// writeChanges writes nothing if there are none.
func writeChanges(w io.Writer, result outcome) error {
	var table command.Table
	for _, id := range result.ControllersAdded {
		table.Row(string(add), "controller "+id)
	}
	for _, m := range result.Machines {
		if m.Action.changes() {
			table.Row(string(m.Action), describe.Machine(m.ID), "label "+m.Label, m.where)
		}
	}
	for _, change := range result.Changes {
		table.Row(change.Row()...)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	return command.WriteLines(w, lists.Map(result.Prospects, describe.Prospect.String)...)
}

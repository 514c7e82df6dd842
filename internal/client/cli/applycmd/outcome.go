package applycmd

import (
	"cmp"
	"io"
	"strings"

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
	rename  action = "rename"
	update  action = "update"
	remove  action = "remove"
	surplus action = "surplus"
)

var actions = map[musterv1.Fate]action{
	musterv1.Fate_FATE_ADDED:   add,
	musterv1.Fate_FATE_ADOPTED: adopt,
	musterv1.Fate_FATE_REMOVED: remove,
	musterv1.Fate_FATE_SURPLUS: surplus,
}

type outcome struct {
	Changed          bool           `json:"changed" yaml:"changed"`
	ControllersAdded []string       `json:"controllers-added,omitempty" yaml:"controllers-added,omitempty"`
	Machines         []machineEntry `json:"machines" yaml:"machines"`
	Model            string         `json:"model" yaml:"model"`
	// Changes is what is done besides to labelled machines. Prospects is given by a dry run, as is the rest.
	Changes   []bundlecmd.Change  `json:"changes,omitempty" yaml:"changes,omitempty"`
	Prospects []describe.Prospect `json:"prospects,omitempty" yaml:"prospects,omitempty"`
	Shortages []shortage          `json:"shortages,omitempty" yaml:"shortages,omitempty"`
	Drift     bool                `json:"drift,omitempty" yaml:"drift,omitempty"`
	// Unmet stands in for Changes if the user may only read.
	Unmet []string `json:"unmet,omitempty" yaml:"unmet,omitempty"`
}

type machineEntry struct {
	ID          string   `json:"id" yaml:"id"`
	Label       string   `json:"label" yaml:"label"`
	Action      action   `json:"action" yaml:"action"`
	Note        string   `json:"note,omitempty" yaml:"note,omitempty"`
	RenamedFrom string   `json:"renamed-from,omitempty" yaml:"renamed-from,omitempty"`
	Updated     []string `json:"updated,omitempty" yaml:"updated,omitempty"`
	// Unlabelled means that Label only names the machine's group.
	Unlabelled bool `json:"unlabelled,omitempty" yaml:"unlabelled,omitempty"`
	// Hostname and where are given for a machine that is removed.
	Hostname string `json:"hostname,omitempty" yaml:"hostname,omitempty"`
	where    string
}

func (m machineEntry) changes() bool {
	return m.Action != keep && m.Action != surplus || m.RenamedFrom != ""
}

func (m machineEntry) row() []string {
	verb, label, details := m.Action, "label "+m.Label, []string{m.where}
	if m.Unlabelled {
		label = "no label (" + m.Label + ")"
	}
	if m.RenamedFrom != "" {
		details = append(details, "was "+m.RenamedFrom)
	}
	if verb == surplus {
		verb = rename
	}
	if len(m.Updated) > 0 {
		details = append(details, "changes "+strings.Join(m.Updated, " and "))
	}
	return []string{string(verb), describe.Machine(m.ID), label, strings.Join(lists.Filter(details, func(d string) bool { return d != "" }), ", ")}
}

func outcomeOf(model string, whole *musterv1.DeployBundleResponse, machines describe.Machines) outcome {
	response := whole.GetDeclaration()
	result := outcome{Model: model, ControllersAdded: response.GetControllersAdded(), Machines: []machineEntry{}}
	result.Changes, result.Prospects = bundlecmd.Changes(whole), lists.Map(response.GetCapacity().GetProspects(), describe.ProspectOf)
	result.Shortages = lists.Map(response.GetCapacity().GetShortages(), shortageOf)
	result.Changed = len(result.ControllersAdded)+len(result.Changes) > 0
	for _, m := range response.GetMachines() {
		entry := machineEntry{ID: m.GetId(), Label: m.GetLabel(), Action: cmp.Or(actions[m.GetFate()], keep), Note: m.GetNote()}
		entry.RenamedFrom, entry.Updated, entry.Unlabelled = m.GetRenamedFrom(), m.GetUpdated(), m.GetUnlabelled()
		switch {
		case entry.Action == keep && entry.RenamedFrom != "":
			entry.Action = rename
		case entry.Action == keep && len(entry.Updated) > 0:
			entry.Action = update
		case entry.Action == remove:
			entry.Hostname, entry.where = machines.Hostname(entry.ID), machines.Where(entry.ID)
		}
		result.Machines = append(result.Machines, entry)
		result.Changed = result.Changed || entry.changes()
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
		if m.changes() {
			table.Row(m.row()...)
		}
	}
	for _, change := range result.Changes {
		table.Row(change.Row()...)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	// The machines that would wait are reported by group.
	placed := lists.Filter(result.Prospects, func(p describe.Prospect) bool { return p.Shortfall == "" })
	return command.WriteLines(w, lists.Map(placed, describe.Prospect.String)...)
}

func (c *apply) report(response *musterv1.ApplyResponse, result outcome) error {
	if err := c.output.Write(result); err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetIgnoredConstraints())
	if !c.prune && !c.dryRun {
		// A plan has given them already.
		c.warn(response)
	}
	for _, line := range describe.Quarantines(response.GetRemovals(), c.dryRun) {
		c.env.Infof("%s", line)
	}
	for _, unmet := range result.Unmet {
		c.env.Warnf("%s", unmet)
	}
	for _, m := range result.Machines {
		switch {
		case m.Note != "":
			c.env.Warnf("%s (%s): %s", describe.Machine(m.ID), m.Label, m.Note)
		case m.Action == surplus:
			c.env.Infof("%s (%s) is not declared; --prune would remove it", describe.Machine(m.ID), m.Label)
		}
	}
	switch {
	case !result.Changed && len(result.Unmet) == 0:
		c.env.Infof("nothing to change")
	case c.dryRun:
		c.env.NoteDryRun()
	}
	return nil
}

func (c *apply) warn(response *musterv1.ApplyResponse) {
	for _, warning := range response.GetWarnings() {
		c.env.Warnf("%s", warning)
	}
}

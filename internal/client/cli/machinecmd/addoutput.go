package machinecmd

import (
	"context"
	stderrors "errors"
	"io"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

const plainFormat = "plain"

// addition is the result of add-machine.
type addition struct {
	Model string `json:"model" yaml:"model"`
	// Machines are the new ids, or in a dry run those that would be used.
	Machines  []string            `json:"machines" yaml:"machines,flow"`
	DryRun    bool                `json:"dry-run,omitempty" yaml:"dry-run,omitempty"`
	Prospects []describe.Prospect `json:"prospects,omitempty" yaml:"prospects,omitempty"`
	// Results say, by id, how each machine stood when --wait ended.
	Results map[string]addedMachine `json:"results,omitempty" yaml:"results,omitempty"`
}

type addedMachine struct {
	Status         string   `json:"status" yaml:"status"`
	InstanceStatus string   `json:"instance-status" yaml:"instance-status"`
	Message        string   `json:"message,omitempty" yaml:"message,omitempty"`
	Hostname       string   `json:"hostname,omitempty" yaml:"hostname,omitempty"`
	Addresses      []string `json:"ip-addresses,omitempty" yaml:"ip-addresses,omitempty"`
	InstanceID     string   `json:"instance-id,omitempty" yaml:"instance-id,omitempty"`
	DisplayName    string   `json:"display-name,omitempty" yaml:"display-name,omitempty"`
}

// reportPlan shows a dry run.
func (c *addMachine) reportPlan(conn *command.Conn, ids []string, prospects []describe.Prospect) error {
	defer c.env.NoteDryRun()
	return c.output.Write(addition{Model: conn.Model, Machines: ids, DryRun: true, Prospects: prospects})
}

// report follows new machines if --wait asks for that. It writes their ids however
// the wait ends, since they exist and a script must be able to find them.
func (c *addMachine) report(ctx context.Context, conn *command.Conn, ids []string) error {
	for _, id := range ids {
		c.env.Infof("created %s", describe.Machine(id))
	}
	var latest []*musterv1.Machine
	waitErr := c.wait.Follow(ctx, conn, wait.StartedAndSeen(conn.Model, ids, &latest))
	added := addition{Model: conn.Model, Machines: ids, Results: map[string]addedMachine{}}
	for _, m := range latest {
		if slices.Contains(ids, m.GetId()) {
			added.Results[m.GetId()] = viewAdded(m)
		}
	}
	return stderrors.Join(waitErr, c.output.Write(added))
}

func viewAdded(m *musterv1.Machine) addedMachine {
	return addedMachine{
		Status: describe.Agent(m), InstanceStatus: describe.Instance(m), Message: termsafe.Line(describe.InstanceMessage(m)),
		Hostname: termsafe.Line(m.GetHostname()), InstanceID: termsafe.Line(m.GetInstance().GetId()),
		DisplayName: termsafe.Line(m.GetInstance().GetDisplayName()), Addresses: termsafe.Lines(m.GetAddresses()),
	}
}

// writeAddition shows only a dry run. As in Juju, new machines are named on stderr.
func writeAddition(w io.Writer, added addition) error {
	if !added.DryRun {
		return nil
	}
	var lines []string
	for _, id := range added.Machines {
		line := describe.Machine(id) + " would be created"
		if planned, found := lists.Find(added.Prospects, func(p describe.Prospect) bool { return p.Machine == id }); found {
			line = planned.String()
		}
		lines = append(lines, line)
	}
	for _, p := range added.Prospects {
		if p.Machine == "" {
			lines = append(lines, "a machine would be created on "+p.Node)
		}
	}
	return command.WriteLines(w, lines...)
}

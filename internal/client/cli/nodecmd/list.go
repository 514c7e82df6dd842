package nodecmd

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// listing is what the yaml and json formats show.
type listing struct {
	Nodes []listedNode `json:"nodes" yaml:"nodes"`
}

type listedNode struct {
	Name       string `json:"name" yaml:"name"`
	InstanceID string `json:"instance-id" yaml:"instance-id"`
	// Quarantined is false for a node that the limit kept out of quarantine.
	Quarantined bool   `json:"quarantined" yaml:"quarantined"`
	Cause       string `json:"cause" yaml:"cause"`
	Reason      string `json:"reason,omitempty" yaml:"reason,omitempty"`
	User        string `json:"user,omitempty" yaml:"user,omitempty"`
	Since       string `json:"since" yaml:"since"`
	Model       string `json:"model,omitempty" yaml:"model,omitempty"`
	Machine     string `json:"machine,omitempty" yaml:"machine,omitempty"`
}

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "quarantined",
		Aliases: []string{"list-quarantined"},
		Short:   "List the quarantined nodes",
		Long: `List the quarantined nodes, and why each is. A node that is "over limit" would have
been quarantined, but muster quarantines no more than a tenth of the nodes by itself.`,
		Example: "  muster quarantined\n  muster quarantined --format json",
		Args:    command.AtMost(0),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[listing]{"tabular": writeTable})
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Quarantine().ListQuarantines, &musterv1.ListQuarantinesRequest{})
		if err != nil {
			return err
		}
		list := listingOf(response.GetQuarantines())
		if err := output.Write(list); err != nil || output.Format() != "tabular" {
			return err
		}
		if len(list.Nodes) == 0 {
			env.Infof("no node is quarantined")
			return nil
		}
		env.Infof("To use a node again: muster unquarantine NODE")
		if slices.ContainsFunc(list.Nodes, func(node listedNode) bool { return !node.Quarantined }) {
			env.Infof(`A node that is "over limit" can still be taken. To prevent that: muster quarantine NODE`)
		}
		return nil
	})
	return cmd
}

func listingOf(quarantines []*musterv1.Quarantine) listing {
	list := listing{Nodes: []listedNode{}}
	for _, q := range quarantines {
		node := q.GetNode()
		list.Nodes = append(list.Nodes, listedNode{
			Name: node.GetName(), InstanceID: node.GetInstanceId(), Quarantined: !q.GetWithheld(), Cause: q.GetCause(), Reason: q.GetReason(),
			User: q.GetUser(), Since: q.GetSince().AsTime().Format(time.RFC3339), Model: node.GetModel(), Machine: node.GetMachine(),
		})
	}
	return list
}

func writeTable(w io.Writer, list listing) error {
	if len(list.Nodes) == 0 {
		return nil
	}
	var table command.Table
	table.Row("Node", "Inst id", "State", "Since", "Used by", "Reason")
	for _, node := range list.Nodes {
		state, usedBy := "quarantined", "-"
		if !node.Quarantined {
			state = "over limit"
		}
		if node.Machine != "" {
			usedBy = node.Model + ":" + node.Machine
		}
		table.Row(node.Name, node.InstanceID, state, node.Since, usedBy, node.Reason)
	}
	return table.Write(w)
}

// Package nodecmd holds the commands that quarantine a cloud's nodes.
package nodecmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// lookupTimeout outlasts the controller's wait for a cloud that is slow to find a node.
const lookupTimeout = 2 * time.Minute

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{quarantineCommand(env), unquarantineCommand(env), listCommand(env)}
}

func quarantineCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quarantine <node>...",
		Short: "Keep nodes from being taken, in any model",
		Long: `Quarantine nodes, by hostname or instance id. No machine of any model takes one
until "muster unquarantine". A machine that has the node now keeps running.

muster also quarantines a node by itself, when it fails twice while others
succeed, or when its machine is removed while down. "muster quarantined" lists them.`,
		Example: `  muster quarantine web-r3-01 --reason "DIMM errors, ticket 4411"`,
		Args:    command.Needs("node"),
	}
	reason := cmd.Flags().String("reason", "", "why, for the listing and the audit log")
	cmd.RunE = command.ControllerFlag(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, nodes []string) error {
		response, err := command.CallWithin(ctx, lookupTimeout, conn.Quarantine().QuarantineNodes, &musterv1.QuarantineNodesRequest{Nodes: nodes, Reason: *reason})
		for _, change := range response.GetChanges() {
			node := change.GetNode()
			line := "quarantined " + describeNode(node)
			if change.GetAlready() {
				line = describeNode(node) + " is already quarantined"
			}
			if node.GetMachine() != "" {
				line += "; machine " + node.GetMachine() + " of model " + node.GetModel() + " has it now, and keeps it if it has been started"
			}
			env.Infof("%s", line)
		}
		return err
	})
	return cmd
}

func unquarantineCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unquarantine <node>...",
		Short:   "Let quarantined nodes be taken again",
		Long:    "End the quarantine of nodes, and forget their failures. A machine that is waiting\nfor such a node takes it at once.",
		Example: "  muster unquarantine web-r3-01",
		Args:    command.Needs("node"),
	}
	cmd.RunE = command.ControllerFlag(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, nodes []string) error {
		response, err := command.CallWithin(ctx, lookupTimeout, conn.Quarantine().UnquarantineNodes, &musterv1.UnquarantineNodesRequest{Nodes: nodes})
		for _, change := range response.GetChanges() {
			if change.GetAlready() {
				env.Infof("%s is not quarantined", describeNode(change.GetNode()))
			} else {
				env.Infof("%s may be taken again", describeNode(change.GetNode()))
			}
		}
		return err
	})
	return cmd
}

func describeNode(node *musterv1.QuarantineNode) string {
	if node.GetName() == node.GetInstanceId() {
		return "node " + node.GetName()
	}
	return "node " + node.GetName() + " (" + node.GetInstanceId() + ")"
}

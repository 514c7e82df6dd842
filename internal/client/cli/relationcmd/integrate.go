package relationcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

func integrateCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "integrate <application>[:<endpoint>] <application>[:<endpoint>]",
		Aliases: []string{"relate", "add-relation"},
		Short:   "Relate two applications",
		Long: `Relate two applications, so that their units learn of each other and exchange
settings. One must provide an interface that the other requires. Name the
endpoints if more than one pair fits; the error lists the pairs.

Relating a subordinate application adds a unit of it beside each unit of the other.
Repeating the command changes nothing.`,
		Example: "  muster integrate web balancer --wait\n  muster integrate web:db postgresql:database",
		Args:    twoEndpoints,
	}
	waiting := wait.Flags(env, cmd, "the units at both ends have run the hooks that they owe")
	cmd.PreRunE = func(*cobra.Command, []string) error { return waiting.Validate(false) }
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		before, err := waiting.ReadBefore(ctx, conn)
		if err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Relations().Integrate, &musterv1.IntegrateRequest{Model: conn.Model, Endpoints: args})
		if err != nil {
			return err
		}
		relation := response.GetRelation()
		if response.GetAlready() {
			env.Infof("nothing changed: relation %d (%s) exists already", relation.GetId(), describe.Relation(relation))
		} else {
			env.Infof("added relation %d (%s)", relation.GetId(), describe.Relation(relation))
		}
		return waiting.Follow(ctx, conn, wait.Integrated(conn.Model, relation, before))
	})
	return cmd
}

package relationcmd

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

func removeRelationCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-relation <application>[:<endpoint>] <application>[:<endpoint>] | <id>",
		Short: "Remove a relation",
		Long: `Remove a relation, given by its ends or by the id that "muster show-unit" shows.
Each unit in it runs its departed and broken hooks first. Subordinate units that
were there only for this relation are removed too. No machine is.

A unit whose hook fails or hangs holds the relation until "muster resolved", or
until this command is repeated with --force.`,
		Example: "  muster remove-relation web balancer --wait\n  muster remove-relation 4 --force",
	}
	waiting, request := wait.Flags(env, cmd, "the relation is gone"), &musterv1.RemoveRelationRequest{}
	cmd.Flags().BoolVar(&request.Force, "force", false, "do not wait for hooks that fail or hang")
	cmd.Args = func(cmd *cobra.Command, args []string) error { return nameRelation(cmd, request, args) }
	cmd.PreRunE = func(*cobra.Command, []string) error { return waiting.Validate(false) }
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		before, err := waiting.ReadBefore(ctx, conn)
		if err != nil {
			return err
		}
		request.Model = conn.Model
		response, err := command.Call(ctx, conn.Relations().RemoveRelation, request)
		if err != nil {
			return err
		}
		reportRemoval(env, response)
		removal := wait.RelationRemoval{Relation: response.GetRelation(), Units: response.GetUnits(), Forced: request.GetForce()}
		return waiting.Follow(ctx, conn, wait.RelationRemoved(conn.Model, removal, before))
	})
	return cmd
}

// nameRelation puts an id or two endpoints in the request.
func nameRelation(cmd *cobra.Command, request *musterv1.RemoveRelationRequest, args []string) error {
	if len(args) != 1 {
		request.Endpoints = args
		return twoEndpoints(cmd, args)
	}
	id, err := strconv.ParseInt(args[0], 10, 64)
	if err != nil || id < 0 {
		return command.Usagef("%q is not a relation's id; give an id, or the applications at both ends", args[0])
	}
	request.Id = &id
	return nil
}

func reportRemoval(env *command.Env, response *musterv1.RemoveRelationResponse) {
	id, ends := response.GetRelation().GetId(), describe.Relation(response.GetRelation())
	if response.GetAlready() {
		env.Infof(`nothing changed: relation %d (%s) is already being removed; "muster status --relations" says what it waits for`, id, ends)
		return
	}
	env.Infof("removing relation %d (%s)", id, ends)
	if units := response.GetUnits(); len(units) > 0 {
		env.Infof("removing subordinate %s", describe.UnitList(units))
	}
}

package applicationcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

func resolvedCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resolved <unit>... | --all",
		Aliases: []string{"resolve"},
		Short:   "Run a unit's failed hook again, or skip it",
		Long: `Tell units that are in error to run their failed hooks again now. With --no-retry
each hook counts as done instead, and what it would have changed stays undone.
"muster show-unit" says why a hook failed.`,
		Example: "  muster resolved web/0 --wait\n  muster resolved web/0 --no-retry\n  muster resolved --all",
		Args:    command.UnitNames,
	}
	waiting, request := wait.Flags(env, cmd, untilSettled), &musterv1.ResolveRequest{}
	cmd.Flags().BoolVar(&request.All, "all", false, "resolve every unit of the model that is in error")
	cmd.Flags().BoolVar(&request.NoRetry, "no-retry", false, "count the failed hook as done")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case request.GetAll() && len(args) > 0:
			return command.Usagef("name units or give --all, not both")
		case !request.GetAll() && len(args) == 0:
			return command.Needs("unit")(cmd, args)
		}
		return waiting.Validate(false)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		before, err := waiting.ReadBefore(ctx, conn)
		if err != nil {
			return err
		}
		request.Model, request.Units = conn.Model, sorted(args)
		response, err := command.Call(ctx, conn.Applications().Resolve, request)
		if err != nil {
			return err
		}
		if len(response.GetUnits()) == 0 {
			env.Infof("nothing changed: no unit is in error")
			return nil
		}
		for _, unit := range response.GetUnits() {
			if request.GetNoRetry() {
				env.Infof("unit %s will skip its failed hook", unit)
			} else {
				env.Infof("unit %s will run its failed hook again", unit)
			}
		}
		return waiting.Follow(ctx, conn, wait.Resolved(conn.Model, response.GetUnits(), before))
	})
	return cmd
}

package applicationcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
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
		Example: "  muster resolved web/0 --wait\n  muster resolved web/0 --no-retry\n  muster resolved --all --dry-run",
		Args:    command.UnitNames,
	}
	waiting, request := wait.Flags(env, cmd, untilSettled), &musterv1.ResolveRequest{}
	cmd.Flags().BoolVar(&request.All, "all", false, "resolve every unit of the model that is in error")
	cmd.Flags().BoolVar(&request.NoRetry, "no-retry", false, "count the failed hook as done")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show which hook of each unit would be run again or skipped, and change nothing")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case request.GetAll() && len(args) > 0:
			return command.Usagef("name units or give --all, not both")
		case !request.GetAll() && len(args) == 0:
			return command.Needs("unit")(cmd, args)
		}
		return waiting.Validate(request.GetDryRun())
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
		if request.GetDryRun() {
			return showResolutions(ctx, env, conn, response.GetHooks(), request.GetNoRetry())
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

// showResolutions ends a dry run.
func showResolutions(ctx context.Context, env *command.Env, conn *command.Conn, hooks []*musterv1.ResolvedHook, skip bool) error {
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, lists.Map(hooks, (*musterv1.ResolvedHook).GetMachine)...)
	if err != nil {
		return err
	}
	if len(hooks) == 0 {
		return env.PrintDryRun([]string{"nothing to resolve: no unit is in error in model " + machines.Model})
	}
	return env.PrintDryRun(lists.Map(hooks, func(hook *musterv1.ResolvedHook) string {
		name := fmt.Sprintf("hook %q of unit %s on %s", hook.GetHook(), hook.GetUnit(), machines.Name(hook.GetMachine()))
		if skip {
			return "will skip " + name + ", and count it as done"
		}
		return "will run " + name + " again"
	}))
}

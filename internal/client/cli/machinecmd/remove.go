package machinecmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

type removeMachine struct {
	env    *command.Env
	prompt *command.Prompt
	wait   *wait.Options

	force, keepInstance, release, dryRun bool
}

func removeCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-machine <selector>...",
		Short: "Remove machines and release their instances",
		Long: `Remove machines, and give their instances back to the cloud. Either all are
removed or none is. If a machine that has started would be released, the
command lists what will go and asks first.

A machine that has units is refused. Remove them first with "muster remove-unit",
which runs their hooks, or give --force, which takes them with the machine. The
command then names them, and asks first.

Removing a controller shrinks the cluster, and nothing replaces it. If that
leaves an even number, one of the others becomes a standby, which has no vote.

An adopted node is left deployed, and its agent uninstalls itself, unless
--release is given.

` + command.SelectorHelp + ` A label, zone,
tag or application that has controllers among its machines is refused, unless you
name those too.`,
		Example: `  muster remove-machine 3 4
  muster remove-machine 2 --force --no-prompt --wait
  muster remove-machine zone=az3 --dry-run
  muster remove-machine 5 --keep-instance
  muster remove-machine 6 --release`,
		Args: cobra.MatchAll(command.Needs("machine"), command.Selectors),
	}
	c := &removeMachine{
		env:    env,
		prompt: command.PromptFlag(env, cmd),
		wait:   wait.Flags(env, cmd, "the machines are gone"),
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.force, "force", false, "do not wait for the machines' agents, and remove their containers and units too")
	flags.BoolVar(&c.keepInstance, "keep-instance", false, "leave the instances running")
	flags.BoolVar(&c.release, "release", false, "release adopted nodes too, with whatever is on them")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show what would go, and remove nothing")
	cmd.PreRunE, cmd.RunE = c.validate, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *removeMachine) validate(*cobra.Command, []string) error {
	if c.release && c.keepInstance {
		return command.Usagef("--release cannot be used with --keep-instance")
	}
	return c.wait.Validate(c.dryRun)
}

func (c *removeMachine) run(ctx context.Context, conn *command.Conn, args []string) error {
	ids, err := conn.SelectMachinesToWipe(ctx, args)
	if err != nil {
		return err
	}
	ids = sortedIDs(ids)
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, ids...)
	if err != nil {
		return err
	}
	remove := func(dryRun bool) ([]*musterv1.Removal, error) {
		response, err := command.Call(ctx, conn.Machines().RemoveMachines, &musterv1.RemoveMachinesRequest{
			Model: conn.Model, Machines: ids, Force: c.force, KeepInstance: c.keepInstance, Release: c.release, DryRun: dryRun,
		})
		return response.GetRemovals(), err
	}

	if c.dryRun || !c.prompt.Skip {
		plan, err := remove(true)
		if err != nil {
			return err
		}
		if c.dryRun {
			return c.showPlan(machines, plan)
		}
		if err := c.confirm(ctx, machines, plan); err != nil {
			return err
		}
	}
	removals, err := remove(false)
	if err != nil {
		return err
	}
	going := machines.ReportRemovals(c.env, removals)
	controllers := slices.ContainsFunc(removals, (*musterv1.Removal).GetController)
	return c.wait.Follow(ctx, conn, wait.Removed(conn.Model, going, controllers))
}

func (c *removeMachine) showPlan(machines describe.Machines, plan []*musterv1.Removal) error {
	for _, removal := range plan {
		if err := c.env.Printf("%s", machines.Removal("will remove", removal)); err != nil {
			return err
		}
	}
	c.env.NoteDryRun()
	return nil
}

func (c *removeMachine) confirm(ctx context.Context, machines describe.Machines, plan []*musterv1.Removal) error {
	question := describe.ReleaseQuestion
	switch {
	case slices.ContainsFunc(plan, releasesStarted):
	case slices.ContainsFunc(plan, takesUnits):
		question = "The units are removed for good. Continue?"
	default:
		return nil
	}
	machines.WarnOfRemovals(c.env, "in model "+machines.Model+", this command:", plan)
	return c.prompt.Confirm(ctx, question)
}

func takesUnits(removal *musterv1.Removal) bool {
	return len(removal.GetUnits()) > 0 && !removal.GetAlready()
}

func releasesStarted(removal *musterv1.Removal) bool {
	return removal.GetStarted() && !removal.GetKeepInstance() && !removal.GetAlready()
}

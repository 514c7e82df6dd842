package operationcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

type reprovisionMachine struct {
	env     *command.Env
	prompt  *command.Prompt
	batches *Batches
	waiter  *Waiter

	options *musterv1.RollingReprovision
	request *musterv1.StartRollingRequest
}

func reprovisionCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reprovision-machine <selector>...",
		Short: "Wipe machines and install them again, under their own numbers",
		Long: `Wipe machines and install them again, on the same nodes unless --new-node is given.
Each keeps its number and label, and gets its containers and units back; the units
run their install hooks again. Everything on its disks is lost, so the command lists
what is at stake and asks first. A machine need not be up.

A controller leaves raft first, and joins again afterwards. The only controller, an
adopted or enrolled host, and a locked machine are refused.

Given for a machine that has been wiped and is not back yet, --new-node and --base
change what it is waiting for.

` + RollingHelp + "\n\n" + command.SelectorHelp,
		Example: `  muster reprovision-machine 4 --wait
  muster reprovision-machine web-r3-01 --new-node
  muster reprovision-machine web --base ubuntu@24.04 --batch 2 --dry-run`,
		Args: cobra.MatchAll(command.Needs("machine"), command.Selectors),
	}
	c := &reprovisionMachine{
		env: env, prompt: command.PromptFlag(env, cmd), batches: BatchFlags(cmd, domain.DefaultReprovisionTimeout), waiter: WaiterFlags(env, cmd),
		options: &musterv1.RollingReprovision{},
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.options.NewNode, "new-node", false, "take another node, and release the present one")
	flags.StringVar(&c.options.Base, "base", "", "the operating system to install, such as ubuntu@24.04 (default: the machine's)")
	c.waiter.dryRunFlag("show what would be wiped, and change nothing")
	cmd.PreRunE, cmd.RunE = c.validate, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *reprovisionMachine) validate(cmd *cobra.Command, _ []string) (err error) {
	if _, err := constraints.ParseBase(c.options.GetBase()); err != nil {
		return command.Usage(err)
	}
	if cmd.Flags().Changed("base") && c.options.GetBase() == "" {
		// An unset variable in a script must not wipe a fleet to install what it had.
		return command.Usagef("--base needs an operating system, such as ubuntu@24.04")
	}
	if c.request, err = c.batches.Request(domain.ReprovisionOperation); err != nil {
		return err
	}
	c.request.Reprovision = c.options
	return c.waiter.Validate()
}

func (c *reprovisionMachine) run(ctx context.Context, conn *command.Conn, selectors []string) (err error) {
	if c.request.Machines, err = conn.SelectMachinesToWipe(ctx, selectors); err != nil {
		return err
	}
	c.request.Model, c.request.DryRun = conn.Model, true
	if c.waiter.dryRun || !c.prompt.Skip {
		plan, err := command.Call(ctx, conn.Operations().StartRolling, c.request)
		if err != nil {
			return err
		}
		if operation := plan.GetOperation(); plan.GetRepeated() && !c.waiter.dryRun {
			// To send the command now would wipe unasked, if that operation has just ended.
			noteRepeated(c.env, operation)
			return c.waiter.Finish(ctx, conn, operation)
		}
		if err := c.present(ctx, conn, plan); err != nil || c.waiter.dryRun {
			return err
		}
	}
	c.request.DryRun = false
	operation, err := StartRolling(ctx, c.env, conn, c.request)
	if err != nil {
		return err
	}
	return c.waiter.Finish(ctx, conn, operation)
}

// present prints the plan of a dry run, or asks whether to carry it out.
func (c *reprovisionMachine) present(ctx context.Context, conn *command.Conn, plan *musterv1.StartRollingResponse) error {
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, c.request.GetMachines()...)
	if err != nil {
		return err
	}
	if !c.waiter.dryRun {
		c.env.Warnf("in model %s, this command:", machines.Model)
		for _, each := range plan.GetReinstallations() {
			c.env.Noticef("  %s", describeReinstallation(machines, each))
		}
		return c.prompt.Confirm(ctx, "All data on these machines is lost, their units' storage included. Continue?")
	}
	lines := lists.Map(plan.GetReinstallations(), func(each *musterv1.Reinstallation) string { return describeReinstallation(machines, each) })
	return c.env.PrintDryRun(append(lines, describeOthers(machines, plan)...))
}

func describeReinstallation(machines describe.Machines, r *musterv1.Reinstallation) string {
	held := occupants(r.GetContainers(), r.GetUnits())
	if r.GetController() {
		held = append([]string{"its copy of the controllers' state"}, held...)
	}
	line := "will wipe " + machines.Name(r.GetMachine())
	if len(held) > 0 {
		line += " with " + strings.Join(held, ", ")
	}
	system, where := "it again", "a new instance in the same place"
	if r.GetBase() != "" {
		system = r.GetBase()
	}
	switch prospect := r.GetProspect(); {
	case r.GetSameNode():
		where = r.GetNode()
	case prospect.GetNode() != "":
		where = "another node, such as " + prospect.GetNode()
	case prospect != nil:
		where = strings.TrimSuffix("a new instance in zone "+prospect.GetZone(), " in zone ")
	}
	return fmt.Sprintf("%s, and install %s on %s", line, system, where)
}

package applicationcmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

const removalHelp = `Each unit leaves its relations and runs its stop and remove hooks first, and its
subordinates go with it. A machine goes too, and its instance is released, if it
was made for these units and has nothing else on it, unless it is locked. If
it is down, its node is quarantined.
The command lists what will go, and asks. Either all of it is removed or none is.

A unit whose machine is down or never started needs no --force. One whose hook
fails or hangs waits for "muster resolved", or for this command with --force.`

type remove struct {
	env     *command.Env
	prompt  *command.Prompt
	wait    *wait.Options
	request *musterv1.RemoveUnitsRequest
	dryRun  bool
	// before is the model's applications, once the plan has been read.
	before wait.Before
}

func removeUnitCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-unit <unit>...",
		Short: "Remove units, and the machines that were made for them",
		Long:  "Remove units. Their application stays, even if it has no others.\n\n" + removalHelp,
		Example: `  muster remove-unit web/2 web/3
  muster remove-unit db/1 --destroy-storage --no-prompt --wait
  muster remove-unit web/4 --force`,
		Args: cobra.MatchAll(command.Needs("unit"), command.UnitNames),
	}
	return removeCommand(env, cmd, func(request *musterv1.RemoveUnitsRequest, names []string) { request.Units = names })
}

func removeApplicationCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-application <application>...",
		Short: "Remove applications, their units, and the machines that were made for them",
		Long:  "Remove applications with all their units.\n\n" + removalHelp,
		Example: `  muster remove-application web --dry-run
  muster remove-application web db --no-prompt --wait`,
		Args: cobra.MatchAll(command.Needs("application"), command.ApplicationNames),
	}
	return removeCommand(env, cmd, func(request *musterv1.RemoveUnitsRequest, names []string) { request.Applications = names })
}

// removeCommand completes a command. aim puts its arguments in the request.
func removeCommand(env *command.Env, cmd *cobra.Command, aim func(*musterv1.RemoveUnitsRequest, []string)) *cobra.Command {
	c := &remove{
		env: env, prompt: command.PromptFlag(env, cmd), request: &musterv1.RemoveUnitsRequest{},
		wait: wait.Flags(env, cmd, "the units and their machines are gone, and related units have run their hooks"),
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.request.Force, "force", false, "do not wait for hooks that fail or hang")
	flags.BoolVar(&c.request.DestroyStorage, "destroy-storage", false, "delete the units' storage folders from machines that stay")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show what would go, and remove nothing")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		aim(c.request, sorted(args))
		return c.wait.Validate(c.dryRun)
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *remove) run(ctx context.Context, conn *command.Conn, _ []string) error {
	c.request.Model, c.request.DryRun = conn.Model, true
	plan, err := command.Call(ctx, conn.Applications().RemoveUnits, c.request)
	if err != nil {
		return err
	}
	going := lists.Map(plan.GetMachines(), (*musterv1.Removal).GetMachine)
	hosts := append(lists.Map(plan.GetUnits(), (*musterv1.UnitRemoval).GetMachine), going...)
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, sorted(hosts)...)
	if err != nil {
		return err
	}
	if c.before, err = conn.ReadApplications(ctx); err != nil {
		return err
	}
	if c.dryRun {
		defer c.env.NoteDryRun()
		return command.WriteLines(c.env.Stdout, c.lines("will remove", plan, machines)...)
	}
	if !c.prompt.Skip {
		if err := c.confirm(ctx, plan, machines); err != nil {
			return err
		}
		c.request.Confirmed = &musterv1.MachineList{Machines: going}
	}

	c.request.DryRun = false
	begun, err := command.Call(ctx, conn.Applications().RemoveUnits, c.request)
	if err != nil {
		return err
	}
	for _, line := range c.lines("removing", begun, machines) {
		c.env.Infof("%s", line)
	}
	if changesNothing(begun) {
		c.env.Infof(`nothing changed; "muster show-unit %s" says what it waits for`, begun.GetUnits()[0].GetUnit())
	}
	return c.wait.Follow(ctx, conn, wait.UnitsRemoved(conn.Model, wait.Removal{
		Applications: begun.GetApplications(),
		Units:        append(lists.Map(begun.GetUnits(), (*musterv1.UnitRemoval).GetUnit), dependentsOf(begun, c.before).unlisted(begun)...),
		Machines:     lists.Map(begun.GetMachines(), (*musterv1.Removal).GetMachine),
		Forced:       c.request.GetForce(),
		Before:       c.before,
	}))
}

func (c *remove) confirm(ctx context.Context, plan *musterv1.RemoveUnitsResponse, machines describe.Machines) error {
	if changesNothing(plan) {
		return nil
	}
	c.env.Warnf("in model %s, this command:", machines.Model)
	for _, line := range c.lines("will remove", plan, machines) {
		c.env.Noticef("  %s", line)
	}
	if slices.ContainsFunc(plan.GetMachines(), func(m *musterv1.Removal) bool { return m.GetStarted() && !m.GetKeepInstance() }) {
		return c.prompt.Confirm(ctx, describe.ReleaseQuestion)
	}
	return c.prompt.Confirm(ctx, "Continue?")
}

// changesNothing is false for any application, since the answer does not say whether that was being removed already.
func changesNothing(plan *musterv1.RemoveUnitsResponse) bool {
	return len(plan.GetApplications()) == 0 && len(plan.GetUnits()) > 0 &&
		!slices.ContainsFunc(plan.GetUnits(), func(unit *musterv1.UnitRemoval) bool { return !unit.GetAlready() }) &&
		!slices.ContainsFunc(plan.GetMachines(), func(m *musterv1.Removal) bool { return !m.GetAlready() })
}

// lines says what becomes of each application, unit, storage, relation and machine. verb is such as "will remove".
func (c *remove) lines(verb string, plan *musterv1.RemoveUnitsResponse, machines describe.Machines) (lines []string) {
	dependents := dependentsOf(plan, c.before)
	going := map[string]bool{}
	for _, removal := range plan.GetMachines() {
		going[removal.GetMachine()] = true
	}
	for _, name := range plan.GetApplications() {
		lines = append(lines, verb+" application "+name)
	}
	for _, unit := range plan.GetUnits() {
		machine := describe.Machine(unit.GetMachine())
		line := verb + " " + dependents.unit(unit.GetUnit()) + " from " + machine
		if unit.GetAlready() {
			line = "unit " + unit.GetUnit() + " is already being removed from " + machine
		}
		if host := machines.Hostname(unit.GetMachine()); host != "" && !going[unit.GetMachine()] {
			line += " (host " + host + "), which stays"
		}
		switch storage := "; its storage (" + strings.Join(unit.GetStorage(), ", ") + ")"; {
		case len(unit.GetStorage()) == 0:
		case c.request.GetDestroyStorage():
			line += storage + " is deleted"
		case going[unit.GetMachine()]:
			line += storage + " is lost with the machine"
		default:
			line += storage + " is kept there"
		}
		lines = append(lines, line)
	}
	lines = append(lines, dependents.lines(verb, plan)...)
	for _, removal := range plan.GetMachines() {
		lines = append(lines, machines.Removal(verb, removal))
	}
	for _, id := range plan.GetLockedMachines() {
		lines = append(lines, describe.Machine(id)+` is locked, so it stays; to remove it, run "muster unlock-machine `+id+`" and then remove-machine`)
	}
	return lines
}

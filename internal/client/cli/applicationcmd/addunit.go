package applicationcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/domain"
)

type addUnit struct {
	env     *command.Env
	units   unitFlags
	wait    *wait.Options
	request *musterv1.AddUnitsRequest
}

func addUnitCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-unit <application>",
		Short: "Add units to an application",
		Long: "Add units to an application.\n\n" + placementHelp + `

In the controller model, each unit of "controller" is one more controller, and
--wait waits until every controller is a voter or a standby. The total must be
odd. Unlike enable-ha, the command adds more each time that it is run.`,
		Example: `  muster add-unit web -n 2 --wait
  muster add-unit web -n 2 --to 3,lxd:4
  muster add-unit -m controller controller -n 2 --wait`,
		Args: cobra.MatchAll(applicationFirst, command.AtMost(1)),
	}
	c := &addUnit{env: env, wait: wait.Flags(env, cmd, untilSettled), request: &musterv1.AddUnitsRequest{}}
	c.units.register(cmd)
	cmd.Flags().BoolVar(&c.request.DryRun, "dry-run", false, "show which nodes would be taken, and add nothing")
	cmd.PreRunE, cmd.RunE = c.parse, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *addUnit) parse(_ *cobra.Command, args []string) (err error) {
	if c.units.count < 1 {
		return command.Usagef("the number of units must be at least 1, not %d", c.units.count)
	}
	c.request.Application, c.request.Count = args[0], c.units.count
	if c.request.Placements, err = c.units.placements(); err != nil {
		return err
	}
	return c.wait.Validate(c.request.GetDryRun())
}

func (c *addUnit) run(ctx context.Context, conn *command.Conn, args []string) error {
	c.request.Model = conn.Model
	var home describe.Machines
	if args[0] == string(domain.ControllerApplication) {
		var err error
		if home, err = describe.ReadMachines(ctx, conn, conn.Model); err != nil {
			return err
		}
	}
	before, err := c.wait.ReadBefore(ctx, conn)
	if err != nil {
		return err
	}
	if c.request.Placements, err = conn.SelectUnitPlacements(ctx, c.request.GetPlacements()); err != nil {
		return err
	}
	added, err := command.Call(ctx, conn.Applications().AddUnits, c.request)
	if err != nil {
		return err
	}
	if c.request.GetDryRun() {
		return showPlannedUnits(c.env, added)
	}
	units := reportAddedUnits(c.env, added)
	if home.IsControllerModel {
		return c.wait.Follow(ctx, conn, wait.ControllersAdded(lists.Map(added.GetUnits(), (*musterv1.PlacedUnit).GetMachine)))
	}
	return c.wait.Follow(ctx, conn, wait.Added(conn.Model, units, before))
}

// reportAddedUnits lists new units, and returns their names.
func reportAddedUnits(env *command.Env, added *musterv1.AddUnitsResponse) []string {
	describe.WarnOfIgnoredConstraints(env, added.GetIgnoredConstraints())
	for _, line := range placedUnits("added", added) {
		env.Infof("%s", line)
	}
	return lists.Map(added.GetUnits(), (*musterv1.PlacedUnit).GetUnit)
}

// showPlannedUnits ends a dry run.
func showPlannedUnits(env *command.Env, plan *musterv1.AddUnitsResponse) error {
	describe.WarnOfIgnoredConstraints(env, plan.GetIgnoredConstraints())
	defer env.NoteDryRun()
	lines := placedUnits("would add", plan)
	for _, prospect := range plan.GetProspects() {
		lines = append(lines, describe.ProspectOf(prospect).String())
	}
	return command.WriteLines(env.Stdout, lines...)
}

func placedUnits(verb string, added *musterv1.AddUnitsResponse) []string {
	isNew := map[string]bool{}
	for _, id := range added.GetMachines() {
		isNew[id] = true
	}
	return lists.Map(added.GetUnits(), func(placed *musterv1.PlacedUnit) string {
		where := describe.Machine(placed.GetMachine())
		if isNew[placed.GetMachine()] {
			where = "new " + where
		}
		return verb + " unit " + placed.GetUnit() + " on " + where
	})
}

package machinecmd

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

type enableHA struct {
	env    *command.Env
	target *command.Target
	output *command.Output[haChanges]
	wait   *wait.Options

	count       int32
	constraints constraintsFlag
	to          []string
	dryRun      bool
	request     *musterv1.EnableHARequest
	// converting holds the machines that --to names.
	converting []string
}

func enableHACommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enable-ha",
		Aliases: []string{"ensure-availability"},
		Short:   "Make the controller highly available",
		Long: `Add controller machines until there are as many as -n asks for.

Controllers that are still starting, have failed or are down all count, so
repeating the command adds none; it says what each is waiting for. To have
fewer controllers, use remove-machine.

New controllers inherit the first one's constraints, which --constraints overrides
key by key. Controllers that have no instance yet get the new constraints too. A
host that --to names is used whatever the constraints: on MAAS only image-id applies.
A machine that --to names is one of the controller model. If the current model
has a machine of that number too, the command is refused unless you give
-m controller.

--wait fails if a controller cannot be provisioned, or stays down.`,
		Example: `  muster enable-ha --wait
  muster enable-ha -n 5 --constraints "tags=controller zones=az1,az2,az3"
  muster enable-ha -m controller --to 1,2
  muster enable-ha --to node1.maas,zone=az2 --dry-run`,
		Args: command.AtMost(0),
	}
	c := &enableHA{
		env:    env,
		target: command.ModelFlags(env, cmd),
		output: command.OutputFlags(env, cmd, "simple", command.Formats[haChanges]{"simple": writeHAChanges}),
		wait:   wait.Flags(env, cmd, "every controller is a voter or a standby"),
	}
	cmd.Flags().Int32VarP(&c.count, "count", "n", 0, "how many controllers: odd, at most 7 (default: the present number made odd, at least 3)")
	c.constraints.register(cmd, "`constraints` for the new controllers")
	cmd.Flags().StringArrayVar(&c.to, "to", nil, "`placements` for the new controllers, with commas between: machines to convert, hosts or zones")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show what would be done, and which nodes would be taken")
	cmd.PreRunE, cmd.RunE = c.parse, c.target.Connected(c.run)
	return cmd
}

func (c *enableHA) parse(cmd *cobra.Command, _ []string) error {
	if valid := c.count > 0 && c.count%2 == 1 && c.count <= domain.MaxVoters; !valid && cmd.Flags().Changed("count") {
		return command.Usagef("the number of controllers must be odd, from 1 to %d, not %d", domain.MaxVoters, c.count)
	}
	if err := checkControllerModel(c.target); err != nil {
		return err
	}
	wanted, err := c.constraints.canonical()
	if err != nil {
		return err
	}
	directives, err := placement.ParseListWith(strings.Join(c.to, ","), command.ParsePlacement)
	if err != nil {
		return command.Usage(err)
	}
	c.request = &musterv1.EnableHARequest{Count: c.count, Constraints: wanted, DryRun: c.dryRun}
	for _, directive := range directives {
		if directive.Kind == placement.SSH {
			return command.Usagef(`run "muster add-machine %s" first, and name its machine with --to`, directive)
		}
		if directive.Kind == placement.Machine {
			c.converting = append(c.converting, directive.Value)
		}
		c.request.Placements = append(c.request.Placements, directive.String())
	}
	return c.wait.Validate(c.dryRun)
}

func (c *enableHA) run(ctx context.Context, conn *command.Conn, _ []string) error {
	machines, ids, err := selectInControllerModel(ctx, conn, c.converting...)
	if err != nil {
		return err
	}
	for i, text := range c.converting {
		c.request.Placements[slices.Index(c.request.GetPlacements(), text)] = ids[i]
	}
	if needsHost(conn) {
		if err := refuseNewMachines(ctx, conn, c.request); err != nil {
			return err
		}
	}
	response, err := command.Call(ctx, conn.Controller().EnableHA, c.request)
	if err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetIgnoredConstraints())
	changes := haChanges{
		Maintained:    response.GetMaintained(),
		Added:         response.GetAdded(),
		Converted:     response.GetConverted(),
		Reconstrained: response.GetReconstrained(),
		Waiting:       response.GetWaiting(),
		Prospects:     lists.Map(response.GetProspects(), describe.ProspectOf),
	}
	if err := c.output.Write(changes); err != nil {
		return err
	}
	for _, id := range changes.Converted {
		c.env.Infof("converting %s to a controller", machines.Name(id))
	}
	switch {
	case c.dryRun:
		c.env.NoteDryRun()
	case len(changes.Added)+len(changes.Converted)+len(changes.Reconstrained) == 0:
		c.env.Infof("nothing changed: the controllers asked for exist already")
	}
	return c.wait.Follow(ctx, conn, wait.HighlyAvailable(slices.Concat(changes.Maintained, changes.Added, changes.Converted)))
}

// refuseNewMachines keeps a manual cluster from wanting controllers that could never start.
func refuseNewMachines(ctx context.Context, conn *command.Conn, request *musterv1.EnableHARequest) error {
	plan, err := command.Call(ctx, conn.Controller().EnableHA, &musterv1.EnableHARequest{
		Count: request.GetCount(), Placements: request.GetPlacements(), DryRun: true,
	})
	if missing := len(plan.GetAdded()); missing > 0 {
		return errors.Errorf(`a manual cloud has no spare machines, and %d more would be needed; add hosts with "muster add-machine ssh:user@host", and name their machines with --to`, missing)
	}
	return err
}

type haChanges struct {
	Maintained    []string            `json:"maintained,omitempty" yaml:"maintained,flow,omitempty"`
	Added         []string            `json:"added,omitempty" yaml:"added,flow,omitempty"`
	Converted     []string            `json:"converted,omitempty" yaml:"converted,flow,omitempty"`
	Reconstrained []string            `json:"reconstrained,omitempty" yaml:"reconstrained,flow,omitempty"`
	Waiting       map[string]string   `json:"waiting,omitempty" yaml:"waiting,omitempty"`
	Prospects     []describe.Prospect `json:"prospects,omitempty" yaml:"prospects,omitempty"`
}

func writeHAChanges(w io.Writer, changes haChanges) error {
	var lines []string
	list := func(label string, ids []string) {
		if len(ids) > 0 {
			lines = append(lines, label+": "+domain.JoinIDs(ids))
		}
	}
	list("maintaining machines", changes.Maintained)
	list("adding machines", changes.Added)
	list("converting machines", changes.Converted)
	list("applying the new constraints to machines", changes.Reconstrained)
	for _, id := range changes.Maintained {
		if reason := changes.Waiting[id]; reason != "" {
			lines = append(lines, describe.Machine(id)+": "+reason)
		}
	}
	for _, prospect := range changes.Prospects {
		lines = append(lines, prospect.String())
	}
	return command.WriteLines(w, lines...)
}

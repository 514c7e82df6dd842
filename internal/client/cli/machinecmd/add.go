package machinecmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/sshflags"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/placement"
)

type addMachine struct {
	env    *command.Env
	target *command.Target
	output *command.Output[addition]
	wait   *wait.Options
	ssh    *sshflags.Flags

	count       int32
	base        string
	constraints constraintsFlag
	dryRun      bool
}

func addCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-machine [placement]",
		Short: "Add machines to a model",
		Long: `Add machines to a model. The command returns once they are recorded; they are
provisioned in the background.

A placement says where a machine goes:

  zone=az1           an availability zone
  node1.maas         a MAAS node, or a member of an LXD cluster
  system-id=4y3hbp   a MAAS node
  lxd                a container on a new machine
  lxd:3              a container on machine 3
  ssh:user@host      a running host, whatever the model's cloud

--constraints overrides the model's constraints, key by key.

--format json or yaml prints the new machines' ids, even if --wait then fails.`,
		Example: `  muster add-machine
  muster add-machine -n 3 --constraints "mem=16G tags=compute" --wait
  muster add-machine node1.maas --base ubuntu@24.04
  muster add-machine -n 2 zone=az1 --dry-run
  muster add-machine --wait --format json`,
		Args: command.AtMost(1),
	}
	c := &addMachine{env: env, target: command.ModelFlags(env, cmd), wait: wait.Flags(env, cmd, "the machines have started")}
	c.output = command.OutputFlags(env, cmd, plainFormat, command.Formats[addition]{plainFormat: writeAddition})
	cmd.Flags().Int32VarP(&c.count, "count", "n", 1, "how many machines to add")
	cmd.Flags().StringVar(&c.base, "base", "", "the operating system, such as ubuntu@24.04")
	series := cmd.Flags().String("series", "", "the operating system by its series, such as noble")
	c.constraints.register(cmd, "`constraints` for the machines")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show which nodes would be taken, and add nothing")
	c.ssh = sshflags.Register(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if c.base != "" && *series != "" {
			return command.Usagef("--base cannot be used with --series")
		}
		c.base = cmp.Or(c.base, *series)
		request, err := c.request(args)
		if err != nil {
			return err
		}
		if err := c.output.CheckWritable(); err != nil {
			return fmt.Errorf("%w; nothing was added", err)
		}
		if to, _ := placement.Parse(request.GetPlacement()); to.Kind == placement.SSH {
			return c.addHost(cmd.Context(), to.Value)
		}
		if err := c.ssh.Unused(); err != nil {
			return err
		}
		return c.run(cmd.Context(), request)
	}
	return cmd
}

func (c *addMachine) request(args []string) (*musterv1.AddMachinesRequest, error) {
	if c.count < 1 {
		return nil, command.Usagef("the number of machines must be at least 1, not %d", c.count)
	}
	wanted, err := c.constraints.canonical()
	if err != nil {
		return nil, err
	}
	base, err := constraints.ParseBase(c.base)
	if err != nil {
		return nil, command.Usage(err)
	}
	var directive placement.Directive
	if len(args) > 0 {
		if directive, err = placement.Parse(args[0]); err != nil {
			return nil, command.Usage(err)
		}
	}
	return &musterv1.AddMachinesRequest{
		Count: c.count, Constraints: wanted, Base: constraints.FormatBase(base), Placement: directive.String(), DryRun: c.dryRun,
	}, c.wait.Validate(c.dryRun)
}

func (c *addMachine) run(ctx context.Context, request *musterv1.AddMachinesRequest) error {
	conn, err := c.target.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	request.Model = conn.Model
	to, _ := placement.Parse(request.GetPlacement())
	if onExistingMachine := to.Kind == placement.Container && to.Value != ""; needsHost(conn) && !onExistingMachine {
		return errors.New(`a manual cloud has no spare machines; name a host with "muster add-machine ssh:user@host"`)
	}
	response, err := command.Call(ctx, conn.Machines().AddMachines, request)
	if err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetIgnoredConstraints())
	if c.dryRun {
		return c.reportPlan(conn, response.GetMachines(), prospectsOf(response.GetProspects()))
	}
	return c.report(ctx, conn, response.GetMachines())
}

package machinecmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/sshflags"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

type addMachine struct {
	env    *command.Env
	output *command.Output[addition]
	wait   *wait.Options
	ssh    *sshflags.Flags

	count        int32
	base, series string
	label        string
	constraints  constraintsFlag
	dryRun       bool

	request *musterv1.AddMachinesRequest
	to      placement.Directive
	// host is the running host that an ssh: placement names.
	host manualcloud.Target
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
  lxd:3              a container on machine 3, which a selector can name too
  ssh:user@host      a running host, whatever the model's cloud

--constraints overrides the model's constraints, key by key.

--format json or yaml prints the new machines' ids, even if --wait then fails.`,
		Example: `  muster add-machine
  muster add-machine -n 3 --constraints "mem=16G tags=compute" --wait
  muster add-machine -n 3 --label web
  muster add-machine node1.maas --base ubuntu@24.04
  muster add-machine -n 2 zone=az1 --dry-run
  muster add-machine --wait --format json`,
		Args: command.AtMost(1),
	}
	c := &addMachine{env: env, wait: wait.Flags(env, cmd, "the machines have started")}
	c.output = command.OutputFlags(env, cmd, plainFormat, command.Formats[addition]{plainFormat: writeAddition})
	cmd.Flags().Int32VarP(&c.count, "count", "n", 1, "how many machines to add")
	cmd.Flags().StringVar(&c.base, "base", "", "the operating system, such as ubuntu@24.04")
	cmd.Flags().StringVar(&c.series, "series", "", "the operating system by its series, such as noble")
	c.constraints.register(cmd, "`constraints` for the machines")
	cmd.Flags().StringVar(&c.label, "label", "", "a `label` for the machines, as set-label gives it")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show which nodes would be taken, and add nothing")
	c.ssh = sshflags.Register(env, cmd)
	cmd.PreRunE, cmd.RunE = c.parse, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *addMachine) parse(cmd *cobra.Command, args []string) error {
	switch {
	case c.base != "" && c.series != "":
		return command.Usagef("--base cannot be used with --series")
	case c.count < 1:
		return command.Usagef("the number of machines must be at least 1, not %d", c.count)
	}
	if err := declaration.CheckHandLabel(c.label); err != nil && cmd.Flags().Changed("label") {
		return command.Usage(err)
	}
	wanted, err := c.constraints.canonical()
	if err != nil {
		return err
	}
	base, err := constraints.ParseBase(cmp.Or(c.base, c.series))
	if err != nil {
		return command.Usage(err)
	}
	if len(args) > 0 {
		if c.to, err = command.ParsePlacement(args[0]); err != nil {
			return err
		}
	}
	c.request = &musterv1.AddMachinesRequest{
		Count: c.count, Constraints: wanted, Base: constraints.FormatBase(base), Label: c.label, DryRun: c.dryRun,
	}
	if err := c.wait.Validate(c.dryRun); err != nil {
		return err
	}
	if err := c.output.CheckWritable(); err != nil {
		return fmt.Errorf("%w; nothing was added", err)
	}
	switch {
	case c.to.Kind != placement.SSH:
		return c.ssh.Unused()
	case c.count != 1:
		return command.Usagef("cannot add %d machines on the one host %s", c.count, c.to.Value)
	case c.base+c.series != "" || len(c.constraints) > 0:
		return command.Usagef("--base and --constraints do not apply to a host that is already running")
	}
	c.host, err = sshflags.Target(c.to.Value)
	return err
}

func (c *addMachine) run(ctx context.Context, conn *command.Conn, _ []string) error {
	if c.to.Kind == placement.SSH {
		return c.addHost(ctx, conn, c.host)
	}
	c.request.Model = conn.Model
	if onExistingMachine := c.to.Kind == placement.Container && c.to.Value != ""; needsHost(conn) && !onExistingMachine {
		return errors.New(`a manual cloud has no spare machines; name a host with "muster add-machine ssh:user@host"`)
	}
	to, err := conn.SelectPlacement(ctx, c.to)
	if err != nil {
		return err
	}
	c.request.Placement = to.String()
	method := conn.Machines().AddMachines
	if c.label != "" {
		method = conn.Machines().AddLabelledMachines
	}
	response, err := command.Call(ctx, method, c.request)
	if err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetIgnoredConstraints())
	if c.dryRun {
		return c.reportPlan(conn, response.GetMachines(), lists.Map(response.GetProspects(), describe.ProspectOf))
	}
	return c.report(ctx, conn, response.GetMachines())
}

package machinecmd

import (
	"context"
	stderrors "errors"
	"strings"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/placement"
)

type retryProvisioning struct {
	env  *command.Env
	wait *wait.Options

	all, dryRun bool
	constraints constraintsFlag
	to          string

	request *musterv1.RetryProvisioningRequest
}

func retryCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry-provisioning <selector>... | --all",
		Short: "Try again to provision machines that failed",
		Long: `Start a new attempt at once for machines that have failed or are waiting for
capacity. Each keeps its number, and its failed node is released.

The command fails if any machine cannot be retried; the others still are.
"muster show-machine" lists the attempts.

` + command.SelectorHelp,
		Example: `  muster retry-provisioning 3 --wait
  muster retry-provisioning --all --dry-run
  muster retry-provisioning 3 --constraints tags=spare --to zone=az2`,
		Args: command.Selectors,
	}
	c := &retryProvisioning{env: env, wait: wait.Flags(env, cmd, "the machines have started")}
	cmd.Flags().BoolVar(&c.all, "all", false, "retry every machine that has failed or is waiting for capacity")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show which machines would be retried and which nodes released, and change nothing")
	c.constraints.register(cmd, "`constraints` that override each machine's own")
	cmd.Flags().StringVar(&c.to, "to", "", "a new `placement`: a host or a zone")
	cmd.PreRunE, cmd.RunE = c.parse, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *retryProvisioning) parse(_ *cobra.Command, args []string) error {
	switch {
	case c.all && len(args) > 0:
		return command.Usagef("name machines or use --all, not both")
	case !c.all && len(args) == 0:
		return command.Usagef("no machine given; name some, or use --all")
	}
	wanted, err := c.constraints.canonical()
	if err != nil {
		return err
	}
	directive, err := placement.Parse(c.to)
	if err != nil {
		return command.Usage(err)
	}
	c.request = &musterv1.RetryProvisioningRequest{All: c.all, Constraints: wanted, Placement: directive.String()}
	return c.wait.Validate(c.dryRun)
}

func (c *retryProvisioning) run(ctx context.Context, conn *command.Conn, args []string) error {
	ids, err := conn.SelectMachines(ctx, args)
	if err != nil {
		return err
	}
	c.request.Model, c.request.Machines = conn.Model, sortedIDs(ids)
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, c.request.GetMachines()...)
	if err != nil {
		return err
	}
	response, err := c.send(ctx, conn)
	if err != nil {
		return err
	}
	if c.dryRun {
		defer c.env.NoteDryRun()
	}
	if len(response.GetRetries()) == 0 {
		return c.env.Printf("nothing to retry: no machine has failed or is waiting for capacity in model %s", machines.Model)
	}
	var (
		retried []string
		faults  []error
	)
	for _, retry := range response.GetRetries() {
		if refusal := retry.GetRefusal(); refusal != "" {
			faults = append(faults, errors.Errorf("cannot retry %s: %s %s", describe.Machine(retry.GetMachine()), refusal, machines.Where(retry.GetMachine())))
			continue
		}
		retried = append(retried, retry.GetMachine())
		if err := c.env.Printf("%s", c.describe(machines, retry)); err != nil {
			return err
		}
	}
	if len(retried) == 0 || !c.wait.Enabled() {
		return stderrors.Join(faults...)
	}
	// A refusal should not stay hidden for the length of a deployment.
	for _, fault := range faults {
		c.env.Warnf("%v", fault)
	}
	return stderrors.Join(append(faults, c.wait.Follow(ctx, conn, wait.Started(conn.Model, retried)))...)
}

func (c *retryProvisioning) send(ctx context.Context, conn *command.Conn) (*musterv1.RetryProvisioningResponse, error) {
	if !c.dryRun {
		return command.Call(ctx, conn.Machines().RetryProvisioning, c.request)
	}
	plan, err := command.Call(ctx, conn.Machines().PlanRetryProvisioning, c.request)
	if connect.CodeOf(err) == connect.CodeUnimplemented {
		return nil, errors.New(`the controller is too old for a dry run of retry-provisioning, and nothing was changed; run "muster upgrade-controller"`)
	}
	return plan, err
}

func (c *retryProvisioning) describe(machines describe.Machines, retry *musterv1.Retry) string {
	switch name := machines.Name(retry.GetMachine()); {
	case !c.dryRun:
		return "retrying " + name
	case len(retry.GetReleases()) == 0:
		return "will retry " + name + ", which has nothing to release"
	default:
		return "will retry " + name + ", and release " + strings.Join(retry.GetReleases(), " and ") + " with all that is on it"
	}
}

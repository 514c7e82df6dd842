// Package applycmd holds apply, which makes a model match a file, and export-fleet, which writes such a file.
package applycmd

import (
	"context"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/applicationcmd"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/declaration"
)

type apply struct {
	env    *command.Env
	target *command.Target
	prompt *command.Prompt
	wait   *wait.Options
	output *command.Output[outcome]

	overlays, mappings []string
	prune, dryRun      bool
	trust, force       bool
	failOnDrift        bool
}

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply <file>",
		Short: "Add the machines, controllers and applications that a file declares",
		Long: `Make a model match a file, which declares machines under labels:

  model: shop
  controllers: 3
  machines:
    web:
      count: 2
      constraints: mem=8G
      one-per-zone: true
      containers:
        cache: {}
    ceph:
      placement: [node1, node2, zone=c]
      pool: storage
      user-data: include-file://ceph.yaml
      renamed-from: osd

Only what is missing is added, so applying a file twice changes nothing. A
machine that has failed keeps its label and number. Nothing is removed without
--prune, and never a controller or a machine that has no label. When a count goes
down, machines that never started go first, then those that are down, then the newest.
--prune refuses to remove a machine that has units: remove those first.

--dry-run also checks that the cloud has nodes for the whole plan, and exits 1 if a
group is short. A user who may only read can run it. With --fail-on-drift it exits 3
if the model differs from the file.

A file with "model" is applied to that model, whichever is current.

The file may be a Juju bundle, of which the machines are read, with a container
for each unit placed at lxd:N. Its applications and relations are deployed only if
it says "deploy: true". --prune then also removes the applications that apply made
and that the file no longer has, but never a surplus unit or relation.`,
		Example: `  muster apply fleet.yaml --dry-run
  muster apply fleet.yaml --dry-run --fail-on-drift
  muster apply fleet.yaml --prune --wait
  muster apply bundle.yaml --overlay site.yaml --map-machines existing,2=7`,
		Args: command.One("file"),
	}
	c := &apply{
		env:    env,
		target: command.ModelFlags(env, cmd),
		prompt: command.PromptFlag(env, cmd),
		wait:   wait.Flags(env, cmd, "every declared machine has started, every deployed unit has run the hooks that it owes, and all that is pruned has gone"),
		output: command.OutputFlags(env, cmd, "tabular", command.Formats[outcome]{"tabular": writeChanges}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.overlays, "overlay", nil, "a `file` whose values override the main file's (repeatable)")
	flags.StringSliceVar(&c.mappings, "map-machines", nil, "give labels to machines that exist, as `label=id`; \"existing\" gives label 3 to machine 3")
	flags.BoolVar(&c.prune, "prune", false, "remove the labelled machines, and the applications that apply made, that are not declared")
	flags.BoolVar(&c.trust, "trust", false, "trust the applications that say \"trust: true\"")
	flags.BoolVar(&c.force, "force", false, "allow for the file's applications what deploy --force does")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the difference, check capacity, and change nothing")
	flags.BoolVar(&c.failOnDrift, "fail-on-drift", false, "with --dry-run, exit 3 if the model differs from the file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) }
	return []*cobra.Command{cmd, exportCommand(env)}
}

func (c *apply) run(ctx context.Context, path string) error {
	if err := c.wait.Validate(c.dryRun); err != nil {
		return err
	}
	if c.failOnDrift && !c.dryRun {
		return command.Usagef("--fail-on-drift needs --dry-run")
	}
	request := &musterv1.ApplyRequest{Prune: c.prune}
	if err := bundlecmd.ParseMappings(c.mappings, request); err != nil {
		return err
	}
	file, err := applyfile.ReadFiles(path, c.overlays...)
	if err != nil {
		return err
	}
	switch {
	case file.Bundle == nil && (c.trust || c.force):
		return command.Usagef(`--trust and --force are for a file that says "deploy: true"`)
	case file.Bundle != nil:
		request.Prune = c.prune && file.HasMachines
		if err := bundlecmd.CheckTrust(c.env, file.Bundle, c.trust, c.force); err != nil {
			return err
		}
	case c.prune && !file.HasMachines:
		return errors.New(`--prune needs a file with "machines"; to remove every labelled machine, write "machines: {}"`)
	}
	for _, ignored := range file.Ignored {
		c.env.Warnf("ignoring %s", ignored)
	}
	if file.Model != "" {
		if err := c.target.Pin(file.Model); err != nil {
			return err
		}
	}
	conn, err := c.target.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := bundlecmd.SelectMappings(ctx, conn, request); err != nil {
		return err
	}
	request.Model, request.Controllers, request.Machines = conn.Model, int32(file.Controllers), lists.Map(file.Machines, bundlecmd.WireGroup)
	if file.Model != "" {
		c.env.Infof("the file is for model %s:%s", conn.Record.Name, conn.Model)
	}
	return c.carryOut(ctx, conn, file, request)
}

func (c *apply) carryOut(ctx context.Context, conn *command.Conn, file applyfile.File, request *musterv1.ApplyRequest) (err error) {
	model := conn.Record.Name + ":" + conn.Model
	var unmet []string
	if file.Bundle != nil && c.dryRun {
		if unmet, err = c.withholdApplications(ctx, conn, &file); err != nil {
			return err
		}
	}
	whole := &musterv1.DeployBundleRequest{Declaration: request, Declare: true, PruneApplications: c.prune, Force: c.force}
	if file.Bundle != nil {
		if err := applicationcmd.UploadBundle(ctx, c.env, conn, file.Bundle); err != nil {
			return err
		}
		whole.Applications, whole.Relations = bundlecmd.WireWorkloads(file.Bundle.Workloads)
	}
	var machines describe.Machines
	if c.prune || c.dryRun {
		request.DryRun = true
		plan, err := c.send(ctx, conn, file, whole)
		if err != nil {
			return err
		}
		c.warn(plan.GetDeclaration())
		if machines, err = c.reviewPrune(ctx, conn, file, whole, plan); err != nil {
			return err
		}
		if c.dryRun {
			bundlecmd.Warn(c.env, plan)
			result := outcomeOf(model, plan, machines)
			result.Unmet = unmet
			return c.endDryRun(plan, result)
		}
		request.DryRun = false
	}
	if file.Bundle != nil {
		return c.deploy(ctx, conn, file, whole, machines)
	}
	response, err := c.send(ctx, conn, file, whole)
	if err != nil {
		return err
	}
	if err := c.report(response.GetDeclaration(), outcomeOf(model, response, machines)); err != nil {
		return err
	}
	return c.wait.Follow(ctx, conn, goalOf(conn.Model, response.GetDeclaration()))
}

// deploy ends the run for a file that says "deploy: true".
func (c *apply) deploy(ctx context.Context, conn *command.Conn, file applyfile.File, request *musterv1.DeployBundleRequest, machines describe.Machines) error {
	before, err := c.wait.ReadBefore(ctx, conn)
	if err != nil {
		return err
	}
	response, err := c.send(ctx, conn, file, request)
	if err != nil {
		return err
	}
	bundlecmd.Warn(c.env, response)
	if err := c.report(response.GetDeclaration(), outcomeOf(conn.Record.Name+":"+conn.Model, response, machines)); err != nil {
		return err
	}
	goals := []wait.Goal{goalOf(conn.Model, response.GetDeclaration())}
	if names := lists.Map(request.GetApplications(), (*musterv1.BundleApplication).GetName); len(names) > 0 {
		goals = append(goals, wait.Settled(conn.Model, names, before))
	}
	removal := wait.Removal{
		Applications: bundlecmd.Removed(response, declaration.OfApplication),
		Units:        bundlecmd.Removed(response, declaration.OfUnit), Machines: bundlecmd.Removed(response, declaration.OfMachine),
	}
	if len(removal.Applications) > 0 {
		goals = append(goals, wait.UnitsRemoved(conn.Model, removal))
	}
	return c.wait.Follow(ctx, conn, wait.AllOf(goals...))
}

func goalOf(model string, response *musterv1.ApplyResponse) wait.Goal {
	var staying, going []string
	for _, m := range response.GetMachines() {
		switch m.GetFate() {
		case musterv1.Fate_FATE_SURPLUS:
		case musterv1.Fate_FATE_REMOVED:
			going = append(going, m.GetId())
		default:
			staying = append(staying, m.GetId())
		}
	}
	return wait.Declared(model, staying, going, slices.Concat(response.GetControllersKept(), response.GetControllersAdded()))
}

// Package applycmd holds apply, which makes a model match a file.
package applycmd

import (
	"context"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

type apply struct {
	env    *command.Env
	target *command.Target
	prompt *command.Prompt
	wait   *wait.Options
	output *command.Output[outcome]

	overlays, mappings []string
	prune, dryRun      bool
}

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply <file>",
		Short: "Add the machines and controllers that a file declares",
		Long: `Make a model match a file, which declares machines under labels:

  model: shop
  controllers: 3
  machines:
    web:
      count: 2
      constraints: mem=8G
      containers:
        cache: {}

Only what is missing is added, so applying a file twice changes nothing. A
machine that has failed keeps its label and number. Nothing is removed without
--prune, and never a controller or a machine that has no label. When a count goes
down, machines that never started go first, then those that are down, then the newest.
--prune refuses to remove a machine that has units: remove those first.

A file with "model" is applied to that model, whichever is current.

The file may be a Juju bundle, of which the machines are read, with a container
for each unit placed at lxd:N. Its applications are not deployed: use "muster deploy".`,
		Example: `  muster apply fleet.yaml --dry-run
  muster apply fleet.yaml --prune --wait
  muster apply bundle.yaml --overlay site.yaml --map-machines existing,2=7`,
		Args: command.One("file"),
	}
	c := &apply{
		env:    env,
		target: command.ModelFlags(env, cmd),
		prompt: command.PromptFlag(env, cmd),
		wait:   wait.Flags(env, cmd, "every declared machine has started, and every pruned one has gone"),
		output: command.OutputFlags(env, cmd, "tabular", command.Formats[outcome]{"tabular": writeChanges}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.overlays, "overlay", nil, "a `file` whose values override the main file's (repeatable)")
	flags.StringSliceVar(&c.mappings, "map-machines", nil, "give labels to machines that exist, as `label=id`; \"existing\" gives label 3 to machine 3")
	flags.BoolVar(&c.prune, "prune", false, "remove the labelled machines that are not declared")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) }
	return []*cobra.Command{cmd}
}

func (c *apply) run(ctx context.Context, path string) error {
	if err := c.wait.Validate(c.dryRun); err != nil {
		return err
	}
	request := &musterv1.ApplyRequest{Prune: c.prune}
	if err := parseMappings(c.mappings, request); err != nil {
		return err
	}
	file, err := applyfile.ReadFiles(path, c.overlays...)
	if err != nil {
		return err
	}
	if c.prune && !file.HasMachines {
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
	request.Model, request.Controllers, request.Machines = conn.Model, int32(file.Controllers), lists.Map(file.Machines, wireGroup)
	model := conn.Record.Name + ":" + conn.Model
	if file.Model != "" {
		c.env.Infof("the file is for model %s", model)
	}
	var machines describe.Machines
	if c.prune {
		if machines, err = c.planPrune(ctx, conn, file, request); err != nil {
			return err
		}
	}
	request.DryRun = c.dryRun
	response, err := command.Call(ctx, conn.Declarations().Apply, request)
	if err != nil {
		return err
	}
	if err := c.report(response, outcomeOf(model, response, machines)); err != nil {
		return err
	}
	return c.wait.Follow(ctx, conn, goalOf(conn.Model, response))
}

func (c *apply) report(response *musterv1.ApplyResponse, result outcome) error {
	if err := c.output.Write(result); err != nil {
		return err
	}
	describe.WarnOfIgnoredConstraints(c.env, response.GetIgnoredConstraints())
	for _, m := range result.Machines {
		switch {
		case m.Note != "":
			c.env.Warnf("%s (%s): %s", describe.Machine(m.ID), m.Label, m.Note)
		case m.Action == surplus:
			c.env.Infof("%s (%s) is not declared; --prune would remove it", describe.Machine(m.ID), m.Label)
		}
	}
	switch {
	case !result.Changed:
		c.env.Infof("nothing to change")
	case c.dryRun:
		c.env.NoteDryRun()
	}
	return nil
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

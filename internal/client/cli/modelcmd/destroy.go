package modelcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
	"github.com/muster-ha/muster/internal/core/domain"
)

type destroyModel struct {
	env    *command.Env
	prompt *command.Prompt
	wait   *wait.Options

	force bool
}

func destroyCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy-model [controller:]<model>",
		Short: "Remove a model and release its machines",
		Long: `Remove every application and machine of a model, and then the model. The command
lists what will go, asks first, and waits for the end. If it is stopped or times
out, the controller finishes by itself.

Each unit runs its last hooks first. If one fails, the command says so and keeps
waiting: use "muster resolved", or run the command again with --force.`,
		Example: "  muster destroy-model web\n  muster destroy-model prod:batch --force --no-prompt",
		Args:    command.One("model"),
	}
	c := &destroyModel{env: env, prompt: command.PromptFlag(env, cmd), wait: wait.Always(env, cmd, time.Hour)}
	cmd.Flags().BoolVar(&c.force, "force", false, "do not wait for the machines' agents, or for units' hooks")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) }
	return cmd
}

func (c *destroyModel) run(ctx context.Context, target string) error {
	if target == "" || strings.HasSuffix(target, ":") {
		return command.Usagef("name the model to destroy")
	}
	if c.force {
		// In Juju, --force --timeout 0 means not to wait for the agents, as --force alone does here.
		c.wait.TakeZeroForDefault()
	}
	if err := c.wait.Validate(false); err != nil {
		return err
	}
	record, name, err := parseModelName(c.env, target)
	if err != nil {
		return err
	}
	conn, err := c.env.Connect(record)
	if err != nil {
		return err
	}
	defer conn.Close()
	model, err := conn.FindModel(ctx, name)
	if err != nil {
		return err
	}
	// Going by UUID spares a new model that takes the name while the question is open.
	destroy := func(dryRun bool) ([]*musterv1.Removal, error) {
		response, err := command.Call(ctx, conn.ModelManager().DestroyModel, &musterv1.DestroyModelRequest{Model: model.GetUuid(), Force: c.force, DryRun: dryRun})
		if errors.Is(err, errors.NotFound) {
			// It has gone meanwhile, perhaps by this very call, repeated across a failover.
			err = nil
		}
		return response.GetRemovals(), err
	}
	machines, err := describe.ReadMachines(ctx, conn, model.GetUuid())
	if err != nil && !errors.Is(err, errors.NotFound) {
		return err
	}
	if !c.prompt.Skip {
		plan, err := destroy(true)
		if err != nil {
			return err
		}
		if err := c.confirm(ctx, record.Name, model.GetName(), machines, plan); err != nil {
			return err
		}
	}
	removals, err := destroy(false)
	if err != nil {
		return err
	}
	going := machines.ReportRemovals(c.env, removals)
	if err := c.wait.Follow(ctx, conn, wait.ModelGone(model.GetName(), domain.ModelUUID(model.GetUuid()), going)); err != nil {
		return errors.Annotatef(err, "model %q is still being destroyed", model.GetName())
	}
	if record.CurrentModel == model.GetName() {
		// Falling back to the controller model would aim the next remove-machine at the controllers.
		c.env.Infof(`the destroyed model was the current model; choose another with "muster switch"`)
	}
	return nil
}

func (c *destroyModel) confirm(ctx context.Context, controller, model string, machines describe.Machines, plan []*musterv1.Removal) error {
	contents := "and all data on its instances:"
	if len(plan) == 0 {
		contents = "which has no machines"
	}
	machines.WarnOfRemovals(c.env, fmt.Sprintf("this destroys model %s:%s, %s", controller, model, contents), plan)
	for _, application := range machines.Applications {
		c.env.Noticef("  will remove %s", describe.Application(application))
	}
	return c.prompt.ConfirmName(ctx, "model", model)
}

package modelcmd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

func switchCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "switch [controller | model | controller:model]",
		Short: "Show or change the current controller and model",
		Long: `With no argument, print the current controller and model. A bare name is a
controller if there is one of that name, and otherwise a model of the current
controller; "name:" and ":name" say which is meant.`,
		Example:           "  muster switch\n  muster switch web\n  muster switch prod:controller",
		Args:              command.AtMost(1),
		ValidArgsFunction: env.CompleteControllers,
	}
	controller := cmd.Flags().StringP("controller", "c", "", "switch to the controller of this `name`")
	model := cmd.Flags().StringP("model", "m", "", "switch to the model of this `name`, as [controller:]model")
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if cmd.Flags().Changed("controller") {
			targets = append(targets, *controller+":")
		}
		if cmd.Flags().Changed("model") {
			if !strings.Contains(*model, ":") {
				*model = ":" + *model
			}
			targets = append(targets, *model)
		}
		switch len(targets) {
		case 0:
			controller, model, err := env.DefaultTarget().Resolve()
			if err != nil {
				return err
			}
			return env.Printf("%s:%s", controller.Name, model)
		case 1:
			return switchTo(cmd.Context(), env, targets[0])
		default:
			return command.Usagef("give only one of a name, -c and -m")
		}
	}
	return cmd
}

func switchTo(ctx context.Context, env *command.Env, target string) error {
	switch strings.Trim(target, ":") {
	case "":
		return command.Usagef("name a controller or a model to switch to")
	case "-":
		return command.Usagef(`switch does not support Juju's "-": the last choice is not remembered, so name it`)
	}
	known, err := env.Store.Names()
	if err != nil {
		return err
	}
	if slices.Contains(known, target) {
		target += ":"
	}
	record, model, err := parseModelName(env, target)
	if err != nil {
		return err
	}
	if variable := command.OverridingVariable(record.Name); variable != "" {
		return errors.Errorf("cannot switch while %s is set: it overrides the current controller and model; unset it first", variable)
	}
	// Choosing only a controller must work while that controller is down.
	if model != "" {
		conn, err := env.Connect(record)
		if err != nil {
			return err
		}
		defer conn.Close()
		found, err := conn.FindModel(ctx, model)
		if err != nil {
			return err
		}
		model = found.GetName()
	}
	model = cmp.Or(model, record.CurrentModel, domain.ControllerModelName)
	from, fromModel, noneCurrent := env.DefaultTarget().Resolve()
	if err := makeCurrent(env, record.Name, model); err != nil {
		return err
	}
	switch {
	case noneCurrent != nil:
		env.Infof("-> %s:%s", record.Name, model)
	case from.Name == record.Name && fromModel == model:
		env.Infof("%s:%s (no change)", record.Name, model)
	default:
		env.Infof("%s:%s -> %s:%s", from.Name, fromModel, record.Name, model)
	}
	return nil
}

// parseModelName reads [controller:]model. The model is "" if the text names none.
func parseModelName(env *command.Env, text string) (clientstore.Controller, string, error) {
	name, model := command.SplitModel(text)
	if name == "" {
		record, _, err := env.DefaultTarget().Resolve()
		return record, model, err
	}
	record, err := env.Store.Controller(name)
	return record, model, err
}

func makeCurrent(env *command.Env, controller, model string) error {
	if err := env.Store.Update(controller, func(c *clientstore.Controller) { c.CurrentModel = model }); err != nil {
		return err
	}
	return env.Store.SetCurrent(controller)
}

package modelcmd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/configinput"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

type addModel struct {
	env    *command.Env
	target *command.Target

	config     []string
	credential string
	noSwitch   bool
}

func addCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-model <name> [cloud[/region]]",
		Short: "Add a model, and make it the current one",
		Long: `Add a model: a set of machines with its own numbers, config and constraints.
It uses the controller's cloud, region and credential.`,
		Example: "  muster add-model web\n  muster add-model batch --config default-base=ubuntu@24.04 --no-switch",
		Args:    cobra.MatchAll(command.Needs("model name"), command.AtMost(2)),
	}
	c := &addModel{env: env, target: command.ControllerFlag(env, cmd)}
	cmd.Flags().StringArrayVar(&c.config, "config", nil, "model config, as `key=value` or a YAML file")
	cmd.Flags().StringVar(&c.credential, "credential", "", "accepted if it `name`s the controller's credential")
	cmd.Flags().BoolVar(&c.noSwitch, "no-switch", false, "leave the current model as it is")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) }
	return cmd
}

func (c *addModel) run(ctx context.Context, args []string) error {
	if err := domain.CheckModelName(args[0]); err != nil {
		return command.Usage(err)
	}
	input, err := configinput.FromArgs(c.config)
	if err != nil {
		return errors.Annotate(err, "--config")
	}
	request := &musterv1.AddModelRequest{Name: args[0], Config: input.Values}
	if len(args) > 1 {
		request.Cloud, request.Region, _ = strings.Cut(args[1], "/")
	}
	conn, err := c.target.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	if c.credential != "" && c.credential != conn.Record.Credential {
		return errors.Errorf("cannot use credential %q: every model uses the controller's", c.credential)
	}
	if err := c.dropJujuKeys(ctx, conn, input.Values); err != nil {
		return input.Locate(err)
	}
	response, err := command.Call(ctx, conn.ModelManager().AddModel, request)
	if err != nil {
		return input.Locate(err)
	}
	rememberNames(c.env, conn, response.GetModel())
	model := response.GetModel().GetInfo()
	c.env.Infof("Added %q model on %s", model.GetName(), describe.CloudRegion(model.GetCloud(), model.GetRegion()))
	if c.noSwitch {
		return nil
	}
	if err := makeCurrent(c.env, conn.Record.Name, model.GetName()); err != nil {
		return errors.Annotate(err, "the model was added, but cannot be made current")
	}
	if variable := command.OverridingVariable(conn.Record.Name); variable != "" {
		c.env.Warnf("%s is set, so commands do not act on the new model unless -m names it", variable)
	}
	return nil
}

// dropJujuKeys takes out the keys that only Juju has. The cloud's provider may
// have some of them too, and only the controller knows which.
func (c *addModel) dropJujuKeys(ctx context.Context, conn *command.Conn, values config.Values) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(values)), config.IsJujuKey) {
		return nil
	}
	defaults, err := command.Call(ctx, conn.ModelManager().GetModelDefaults, &musterv1.GetModelDefaultsRequest{})
	if err != nil {
		return err
	}
	dropped, err := values.DropJujuKeys(func(key string) bool { _, known := defaults.GetBuiltIn()[key]; return known })
	if len(dropped) > 0 {
		c.env.Warnf("%s", config.JujuKeysWarning(dropped))
	}
	return err
}

package usercmd

import (
	"context"
	"io"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

func showCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show-user [NAME]",
		Short:   "Show a user",
		Long:    "Show a user, or else this client's.",
		Example: "  muster show-user\n  muster show-user bob --format json",
		Args:    command.AtMost(1),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags[userView](env, cmd, "yaml", nil)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		users, err := listUsers(ctx, conn)
		if err != nil {
			return err
		}
		name := conn.Record.User
		if len(args) > 0 {
			name = args[0]
		}
		var names []string
		for _, user := range users {
			if user.Name == name {
				return output.Write(user)
			}
			names = append(names, user.Name)
		}
		return errors.Errorf("controller %q has no user %q%s", conn.Record.Name, name, suggest.Hint(name, names))
	})
	return cmd
}

type identity struct {
	Controller string `json:"controller" yaml:"controller"`
	Model      string `json:"model" yaml:"model"`
	User       string `json:"user" yaml:"user"`
}

func whoamiCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whoami",
		Short: "Show the current controller, model and user",
		Long: `Show the controller and model that commands act on, and the user that they act
as. It reads this client's files, and asks no controller.`,
		Example: "  muster whoami\n  muster whoami --format json",
		Args:    command.AtMost(0),
	}
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[identity]{"tabular": writeIdentity})
	cmd.RunE = func(*cobra.Command, []string) error {
		controller, model, err := env.DefaultTarget().Resolve()
		if err != nil {
			return err
		}
		return output.Write(identity{Controller: controller.Name, Model: model, User: controller.User})
	}
	return cmd
}

func writeIdentity(w io.Writer, who identity) error {
	var table command.Table
	table.Row("Controller:", who.Controller)
	table.Row("Model:", who.Model)
	table.Row("User:", who.User)
	return table.Write(w)
}

package usercmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

var (
	modelLevels = map[string]musterv1.ModelAccess{
		"read":  musterv1.ModelAccess_MODEL_ACCESS_READ,
		"write": musterv1.ModelAccess_MODEL_ACCESS_WRITE,
		"admin": musterv1.ModelAccess_MODEL_ACCESS_ADMIN,
	}
	controllerLevels = map[string]musterv1.Access{
		"login":     musterv1.Access_ACCESS_NONE,
		"read":      musterv1.Access_ACCESS_READ,
		"superuser": musterv1.Access_ACCESS_SUPERUSER,
	}
)

func grantCommand(env *command.Env) *cobra.Command {
	return accessCommand(env, false, &cobra.Command{
		Use:   "grant USER LEVEL [MODEL...]",
		Short: "Give a user access to models, or to the controller",
		Long: `Give a user a level of access to each model that is named:

  read    look at the model, but for its secrets
  write   also change it, and be root on its machines
  admin   also grant, revoke, reveal its secrets and destroy it

With no model, "superuser" allows everything, and "read --all-models" allows reading
the controller and every model. Only superusers may write to the controller model.
A grant never lowers what a user has; revoke does.`,
		Example: "  muster grant bob write web\n  muster grant carol read web batch\n  muster grant alice superuser",
	})
}

func revokeCommand(env *command.Env) *cobra.Command {
	return accessCommand(env, true, &cobra.Command{
		Use:   "revoke USER LEVEL [MODEL...]",
		Short: "Take a user's access to models, or to the controller",
		Long: `Take a level of access to each model that is named, and the levels above it.
Revoking admin leaves write, revoking write leaves read, and revoking read leaves
nothing. The user's open calls on the model end, and with write go their SSH keys.

With no model, revoking "superuser" or "read --all-models" leaves the user only the
models that they were granted. Revoking "login" takes those too.`,
		Example: "  muster revoke bob write web\n  muster revoke carol read web batch\n  muster revoke alice superuser",
	})
}

// accessChange is one run of grant or revoke.
type accessChange struct {
	env               *command.Env
	revoke, allModels bool
	force             bool
	user, level       string
	models            []string
}

func accessCommand(env *command.Env, revoke bool, cmd *cobra.Command) *cobra.Command {
	c := &accessChange{env: env, revoke: revoke}
	target := command.ControllerFlag(env, cmd)
	cmd.Flags().BoolVar(&c.allModels, "all-models", false, "with read, mean the controller and every model, present and future")
	if !revoke {
		cmd.Flags().BoolVar(&c.force, "force", false, "after a restore or recovery, confirm that no unit of these models has read the cloud's present credential")
	}
	cmd.Args = cobra.MatchAll(command.Needs("user"), startsWithUser)
	cmd.PreRunE = c.parse
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		if len(c.models) == 0 {
			return c.changeController(ctx, conn)
		}
		return c.changeModels(ctx, conn)
	})
	return cmd
}

func (c *accessChange) parse(cmd *cobra.Command, args []string) error {
	if len(args) < 2 {
		return command.Usagef("no level of access given; usage: %s", cmd.UseLine())
	}
	c.user, c.level, c.models = args[0], args[1], args[2:]
	_, forModels := modelLevels[c.level]
	_, forController := controllerLevels[c.level]
	switch {
	case !forModels && !forController:
		return command.Usagef("%q is not a level of access: want read, write or admin for a model, or login or superuser for the controller", c.level)
	case c.allModels && (c.level != "read" || len(c.models) > 0):
		return command.Usagef("--all-models goes only with read, and with no model")
	case c.force && c.level != "write" && c.level != "admin":
		return command.Usagef("--force goes only with write or admin")
	case !forModels && len(c.models) > 0:
		return command.Usagef("%s is access to the controller, and takes no model; for a model, use read, write or admin", c.level)
	case forModels && len(c.models) == 0 && !c.allModels:
		// A script's unset variable must not come to mean every model.
		return command.Usagef(`no model given; for the whole controller, use "superuser" or "read --all-models"`)
	}
	return nil
}

func (c *accessChange) changeController(ctx context.Context, conn *command.Conn) error {
	response, err := command.Call(ctx, conn.Users().ChangeAccess, &musterv1.ChangeAccessRequest{User: c.user, Access: controllerLevels[c.level], Revoke: c.revoke})
	if err != nil {
		return err
	}
	has := fmt.Sprintf("%s access to controller %q", accessNames[response.GetAccess()], conn.Record.Name)
	switch {
	case c.revoke && c.level == "login":
		has = "no access to any model"
	case response.GetAccess() == musterv1.Access_ACCESS_NONE:
		has = "access only to the models that they are granted"
	}
	c.report(response.GetChanged(), has, response.GetRemovedKeys())
	return nil
}

// changeModels finds every model first, so that a mistyped name changes nothing.
func (c *accessChange) changeModels(ctx context.Context, conn *command.Conn) error {
	var models []*musterv1.ModelInfo
	for _, name := range c.models {
		model, err := conn.FindModel(ctx, name)
		if err != nil {
			return err
		}
		models = append(models, model)
	}
	warned := map[string]bool{}
	for _, model := range models {
		response, err := command.Call(ctx, conn.Users().ChangeModelAccess, &musterv1.ChangeModelAccessRequest{
			User: c.user, Model: model.GetUuid(), Access: modelLevels[c.level], Revoke: c.revoke, Force: c.force,
		})
		if err != nil {
			return err
		}
		granted, everywhere := describe.ModelAccess(response.GetGranted()), accessNames[response.GetControllerAccess()]
		has := fmt.Sprintf("%s access to model %q", accessWord(granted.With(everywhere.InEveryModel())), model.GetName())
		if everywhere != domain.NoAccess {
			has += fmt.Sprintf(", and %s access to the whole controller", everywhere)
		}
		c.report(response.GetChanged(), has, response.GetRemovedKeys())
		for _, warning := range response.GetWarnings() {
			if !warned[warning] {
				warned[warning] = true
				c.env.Warnf("%s", warning)
			}
		}
	}
	return nil
}

func (c *accessChange) report(changed bool, has string, removed []*musterv1.UserSSHKey) {
	if changed {
		c.env.Infof("user %q now has %s", c.user, has)
	} else {
		c.env.Infof("user %q has %s; nothing changed", c.user, has)
	}
	reportKeys(c.env, "removed SSH key %s from %s", removed)
}

// accessWord goes before the word "access".
func accessWord[Level domain.Access | domain.ModelAccess](level Level) string {
	if level == "" || level == Level(domain.NoAccess) {
		return "no"
	}
	return string(level)
}

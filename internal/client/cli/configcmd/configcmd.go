// Package configcmd holds the commands that read and change config and constraints.
package configcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		controllerConfigCommand(env), modelConfigCommand(env), modelDefaultsCommand(env),
		modelConstraintsCommand(env), setModelConstraintsCommand(env),
	}
}

const configHelp = `With no argument, list every key. With a key, print its value. With key=value
pairs, files or --reset, change the config; if one key is refused, none changes.

A file, given as an argument or with --file, is YAML or JSON, and may be this
command's own output or Juju's. Pairs on the command line override it. Keys that
only Juju has are ignored, with a warning.`

func controllerConfigCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller-config [key | key=value... | file...]",
		Short: "Show or change a controller's config",
		Long:  configHelp,
		Example: `  muster controller-config
  muster controller-config juju-ha-space
  muster controller-config ha-replace-after=1h
  muster controller-config --file controller.yaml`,
	}
	return configCommand(env, cmd, command.ControllerFlag(env, cmd), scope{
		name:     "controller",
		identity: []string{"ca-cert", "controller-name", "controller-uuid"},
		get: func(ctx context.Context, conn *command.Conn) (listing, error) {
			response, err := command.Call(ctx, conn.Controller().GetControllerConfig, &musterv1.GetControllerConfigRequest{})
			return listing{entries: response.GetEntries()}, err
		},
		set: func(ctx context.Context, conn *command.Conn, change *musterv1.ConfigChange) ([]string, error) {
			response, err := command.Call(ctx, conn.Controller().SetControllerConfig, &musterv1.SetControllerConfigRequest{Change: change})
			return response.GetChanged(), err
		},
	})
}

func modelConfigCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "model-config [key | key=value... | file...]",
		Short: "Show or change a model's config",
		Long:  configHelp,
		Example: `  muster model-config
  muster model-config provisioning-retries=5 default-base=ubuntu@24.04
  muster model-config userdata.yaml
  muster model-config --reset http-proxy,https-proxy
  muster model-config --format yaml | muster model-config -m other:controller --file -`,
	}
	return configCommand(env, cmd, command.ModelFlags(env, cmd), scope{
		name:     "model",
		identity: []string{"agent-version", "name", "type", "uuid"},
		get: func(ctx context.Context, conn *command.Conn) (listing, error) {
			response, err := command.Call(ctx, conn.Models().GetModelConfig, &musterv1.GetModelConfigRequest{Model: conn.Model})
			return listing{entries: response.GetEntries(), sources: true}, err
		},
		set: func(ctx context.Context, conn *command.Conn, change *musterv1.ConfigChange) ([]string, error) {
			response, err := command.Call(ctx, conn.Models().SetModelConfig, &musterv1.SetModelConfigRequest{Model: conn.Model, Change: change})
			return response.GetChanged(), err
		},
	})
}

func modelDefaultsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "model-defaults [key | key=value... | file...]",
		Aliases: []string{"model-default"},
		Short:   "Show or change the config that models inherit",
		Long:    "A model default applies to every model, old or new, that does not set the key itself.\n\n" + configHelp,
		Example: `  muster model-defaults
  muster model-defaults apt-mirror=http://mirror.example.com/ubuntu
  muster model-defaults --reset apt-mirror`,
	}
	checkPlace := placeFlags(cmd)
	return configCommand(env, cmd, command.ControllerFlag(env, cmd), scope{
		name: "model",
		get: func(ctx context.Context, conn *command.Conn) (listing, error) {
			// Every change reads the defaults first, so this guards changes too.
			if err := checkPlace(conn.Record); err != nil {
				return listing{}, err
			}
			response, err := command.Call(ctx, conn.ModelManager().GetModelDefaults, &musterv1.GetModelDefaultsRequest{})
			return listing{entries: response.GetEntries(), builtIn: response.GetBuiltIn()}, err
		},
		set: func(ctx context.Context, conn *command.Conn, change *musterv1.ConfigChange) ([]string, error) {
			response, err := command.Call(ctx, conn.ModelManager().SetModelDefaults, &musterv1.SetModelDefaultsRequest{Change: change})
			return response.GetChanged(), err
		},
	})
}

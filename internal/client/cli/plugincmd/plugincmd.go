// Package plugincmd holds the commands about a cluster's provider plugins.
package plugincmd

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

const uploadTimeout = 30 * time.Minute

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{addCommand(env), listCommand(env)}
}

func addCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-plugin file",
		Short: "Upload a provider plugin to the controllers",
		Long: `Upload a provider plugin to every controller, present and future. It replaces
the cluster's plugin for the same type of cloud, with no restart.

The controllers run the file with their own rights and the cloud's credential.`,
		Example: `  muster add-plugin ./muster-provider-example
  muster add-plugin muster-provider-maas --sha256 "$(cat published.sha256)"`,
		Args: command.One("file"),
	}
	target := command.ControllerFlag(env, cmd)
	wanted := cmd.Flags().String("sha256", "", "refuse the file unless it has this `checksum`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var expected domain.Digest
		if cmd.Flags().Changed("sha256") {
			var err error
			if expected, err = domain.ParseDigest(strings.ToLower(*wanted)); err != nil {
				return command.Usage(err)
			}
		}
		added, err := upload(cmd.Context(), target, args[0], expected)
		if err != nil {
			return err
		}
		report(env, added)
		return nil
	}
	return cmd
}

func upload(ctx context.Context, target *command.Target, path string, expected domain.Digest) (*musterv1.AddPluginResponse, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.Errorf("%s is not a regular file", path)
	case info.Size() > api.MaxPluginSize:
		return nil, errors.Errorf("%s is larger than the %d MiB that a plugin may be", path, api.MaxPluginSize>>20)
	}
	digest, size, err := blobs.Sum(path)
	if err != nil {
		return nil, err
	}
	if expected != "" && digest != expected {
		return nil, errors.Errorf("wrong checksum: the SHA-256 of %s is %s, not %s", path, digest, expected)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	conn, err := target.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	return conn.AddPlugin(ctx, file, size, string(digest))
}

func report(env *command.Env, added *musterv1.AddPluginResponse) {
	plugin := added.GetPlugin()
	switch previous := added.GetPreviousSha256(); previous {
	case "":
		env.Infof("added plugin %s, SHA-256 %s", plugin.GetType(), plugin.GetSha256())
	case plugin.GetSha256():
		env.Infof("the cluster has this %s plugin already; nothing changed", plugin.GetType())
	default:
		env.Infof("replaced plugin %s (%.12s) with SHA-256 %s", plugin.GetType(), previous, plugin.GetSha256())
	}
	if awaited := plugin.GetAwaitedBy(); len(awaited) > 0 {
		env.Infof("controller machines that will fetch it when they can: %s", strings.Join(awaited, ", "))
	}
}

type pluginView struct {
	Type      string   `json:"type" yaml:"type"`
	Arch      string   `json:"arch" yaml:"arch"`
	SHA256    string   `json:"sha256" yaml:"sha256"`
	Size      int64    `json:"size" yaml:"size"`
	HeldBy    []string `json:"held-by" yaml:"held-by,flow"`
	AwaitedBy []string `json:"awaited-by,omitempty" yaml:"awaited-by,omitempty,flow"`
}

type pluginList struct {
	Plugins []pluginView `json:"plugins" yaml:"plugins"`
}

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plugins",
		Aliases: []string{"list-plugins"},
		Short:   "List the cluster's provider plugins, and the controllers that hold them",
		Example: "  muster plugins\n  muster plugins --format yaml",
		Args:    command.AtMost(0),
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[pluginList]{"tabular": writeTable})
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Plugins().ListPlugins, &musterv1.ListPluginsRequest{})
		if err != nil {
			return err
		}
		var list pluginList
		for _, p := range response.GetPlugins() {
			list.Plugins = append(list.Plugins, pluginView{
				Type: p.GetType(), Arch: p.GetArch(), SHA256: p.GetSha256(), Size: p.GetSize(),
				HeldBy: append([]string{}, p.GetHeldBy()...), AwaitedBy: p.GetAwaitedBy(),
			})
		}
		return output.Write(list)
	})
	return cmd
}

func writeTable(w io.Writer, list pluginList) error {
	var table command.Table
	table.Row("Type", "Arch", "SHA-256", "Held by", "Awaited by")
	for _, p := range list.Plugins {
		table.Row(p.Type, p.Arch, p.SHA256, strings.Join(p.HeldBy, ","), strings.Join(p.AwaitedBy, ","))
	}
	return table.Write(w)
}

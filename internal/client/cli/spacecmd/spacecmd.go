// Package spacecmd holds the commands that show a cloud's network spaces.
package spacecmd

import (
	"context"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{spacesCommand(env), subnetsCommand(env), reloadCommand(env)}
}

func fetchSpaces(ctx context.Context, conn *command.Conn) ([]*musterv1.Space, error) {
	response, err := command.Call(ctx, conn.Cloud().ListSpaces, &musterv1.ListSpacesRequest{Model: conn.Model})
	return response.GetSpaces(), err
}

func spacesCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "spaces",
		Aliases: []string{"list-spaces"},
		Short:   "List the network spaces and their subnets",
		Example: "  muster spaces\n  muster spaces --short",
		Args:    command.AtMost(0),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.WithDocument(spaceList.document, command.Formats[spaceList]{"tabular": writeSpaceTable}))
	short := cmd.Flags().Bool("short", false, "list only the names")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		spaces, err := fetchSpaces(ctx, conn)
		if err != nil {
			return err
		}
		if len(spaces) == 0 {
			env.Infof("this cloud has no spaces")
		}
		return output.Write(spaceList{spaces: spaces, short: *short})
	})
	return cmd
}

func subnetsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "subnets",
		Aliases: []string{"list-subnets"},
		Short:   "List the subnets",
		Example: "  muster subnets\n  muster subnets --space internal --zone az1",
		Args:    command.AtMost(0),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags[subnetList](env, cmd, "yaml", nil)
	space := cmd.Flags().String("space", "", "only the subnets in this space")
	zone := cmd.Flags().String("zone", "", "only the subnets in this zone")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		spaces, err := fetchSpaces(ctx, conn)
		if err != nil {
			return err
		}
		names := domain.SpaceNames(namesOf(spaces))
		name, err := names.Resolve(*space)
		if err != nil {
			return err
		}
		if name != "" && !slices.Contains(names, name) {
			return errors.Errorf("space %q not found%s", name, suggest.Hint(name, names))
		}
		list := listSubnets(spaces, name, *zone)
		if len(list.Subnets) == 0 {
			env.Infof("no subnets found")
		}
		return output.Write(list)
	})
	return cmd
}

func reloadCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reload-spaces",
		Short:   "Read the spaces and subnets from the cloud again",
		Example: "  muster reload-spaces",
		Args:    command.AtMost(0),
	}
	target := command.ModelFlags(env, cmd)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		response, err := command.Call(ctx, conn.Cloud().ReloadSpaces, &musterv1.ReloadSpacesRequest{Model: conn.Model})
		if err != nil {
			return err
		}
		spaces := response.GetSpaces()
		env.Infof("reloaded; spaces: %d, subnets: %d", len(spaces), len(listSubnets(spaces, "", "").Subnets))
		return nil
	})
	return cmd
}

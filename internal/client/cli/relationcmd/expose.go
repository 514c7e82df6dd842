package relationcmd

import (
	"context"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const noFirewall = "these clouds have no firewall, so this is only recorded: it opens and closes no port"

func exposeCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "expose <application>",
		Short: "Record that an application is exposed",
		Long: `Record that an application is exposed, for status and export-bundle. These clouds
have no firewall, so whatever can reach a machine can reach its ports, whether or
not the application is exposed. Each call replaces what the endpoints had.`,
		Example: "  muster expose web\n  muster expose web --endpoints website --to-cidrs 10.0.0.0/24",
	}
	to := &musterv1.ExposedEndpoint{}
	cmd.Flags().StringSliceVar(&to.Spaces, "to-spaces", nil, "the `spaces` that it is exposed to, with commas between")
	cmd.Flags().StringSliceVar(&to.Cidrs, "to-cidrs", nil, "the `subnets` that it is exposed to, with commas between")
	return withExposure(env, cmd, &musterv1.ExposeRequest{To: to}, "exposed")
}

func unexposeCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unexpose <application>",
		Short:   "Record that an application is not exposed",
		Long:    `Undo "muster expose". These clouds have no firewall, so no port is closed.`,
		Example: "  muster unexpose web\n  muster unexpose web --endpoints website",
	}
	return withExposure(env, cmd, &musterv1.ExposeRequest{Unexpose: true}, "unexposed")
}

// withExposure completes a command. state is what it makes the application.
func withExposure(env *command.Env, cmd *cobra.Command, request *musterv1.ExposeRequest, state string) *cobra.Command {
	cmd.Args = cobra.MatchAll(command.One("application"), command.ApplicationNames)
	cmd.Flags().StringSliceVar(&request.Endpoints, "endpoints", nil, "only these `endpoints`, with commas between")
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkExposure(request) }
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		request.Model, request.Application = conn.Model, args[0]
		response, err := command.Call(ctx, conn.Relations().Expose, request)
		if err != nil {
			return err
		}
		if response.GetChanged() {
			env.Infof("%s %s", state, args[0])
		} else {
			env.Infof("nothing changed: %s is %s already", args[0], state)
		}
		env.Warnf("%s", noFirewall)
		return nil
	})
	return cmd
}

func checkExposure(request *musterv1.ExposeRequest) error {
	if slices.Contains(request.GetEndpoints(), "") || slices.Contains(request.GetTo().GetSpaces(), "") {
		return command.Usagef("a list has an empty name; put one comma between names")
	}
	for _, cidr := range request.GetTo().GetCidrs() {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return command.Usagef("%q in --to-cidrs is not a subnet, such as 10.0.0.0/24", cidr)
		}
	}
	return nil
}

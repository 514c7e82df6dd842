// Package authoritycmd holds the commands that replace a controller's CA, and let a machine back in afterwards.
package authoritycmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/pki"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{rotateCommand(env), readmitCommand(env)}
}

func readmitCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "readmit-machine MACHINE",
		Short: "Print a token that lets a machine back in after rotate-ca",
		Long: `Print a token for a machine that rotate-ca left behind. On the machine, run
"musterd rejoin" as root, and give it the token. The machine keeps its number,
its units and its disks.

The token works only together with the key that the machine already has. So do
not readmit a machine whose disk was stolen or copied: remove or reprovision it.`,
		Example: "  muster readmit-machine 3 | ssh ubuntu@10.0.4.7 sudo /var/lib/muster/musterd rejoin",
		Args:    command.One("machine"),
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		id, err := conn.SelectMachine(ctx, args[0])
		if err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Authority().ReadmitMachine, &musterv1.ReadmitMachineRequest{Model: conn.Model, Machine: id})
		if err != nil {
			return err
		}
		token, err := pki.InvitationToken(response.GetInvitation())
		if err != nil {
			return err
		}
		env.Infof(`On machine %s, run "musterd rejoin" as root, and give it this token:`, id)
		return env.Printf("%s", token)
	})
	return cmd
}

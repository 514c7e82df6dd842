package remotecmd

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

const tunnelName = "ssh-tunnel"

func tunnelCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   tunnelName + " (MACHINE | UNIT)",
		Short: "Carry an SSH connection to a machine through a controller",
		Long: `Join standard input and output to a machine's SSH port, through a controller.
"muster ssh --proxy" runs this as ssh's ProxyCommand, and so can rsync or
Ansible. Checking the host key is then up to them.`,
		Example: `  rsync -e 'ssh -o "ProxyCommand muster ssh-tunnel 3"' notes.txt ubuntu@machine-3:`,
		Args:    command.One("machine"),
	}
	target := command.ModelFlags(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if command.IsTerminal(env.Stdout) {
			return command.Usagef(`this is a ProxyCommand for ssh; to log in, run "muster ssh --proxy %s"`, args[0])
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		ctx, hangUp := context.WithCancel(cmd.Context())
		defer hangUp()
		machine, err := conn.SelectMachineOrUnit(ctx, args[0])
		if err != nil {
			return err
		}
		tunnel, err := conn.Tunnel(ctx, conn.Model, machine)
		if err != nil {
			return err
		}
		defer func() { _ = tunnel.Close() }()
		// Nothing can interrupt a read of standard input, so this ends with the process.
		go func() {
			if _, err := io.Copy(tunnel, env.Stdin); err == nil {
				hangUp()
			}
		}()
		if _, err := io.Copy(env.Stdout, tunnel); ctx.Err() == nil {
			return err
		}
		if cmd.Context().Err() != nil {
			return errSignalled
		}
		return nil
	}
	return cmd
}

// Command musterd is muster's machine agent.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/dependency"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/logging"
	"github.com/muster-ha/muster/manifolds"
	"github.com/muster-ha/muster/plugins"
)

func main() {
	// Raft chooses the mode of its snapshots, and they hold every secret.
	syscall.Umask(0o077)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	env := &command.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	status := command.Run(ctx, env, newCommand(env), os.Args[1:])
	stop()
	os.Exit(status)
}

func newCommand(env *command.Env) *cobra.Command {
	var dataDir, etcDir string
	root := &cobra.Command{
		Use:     "musterd",
		Short:   "Run a machine's agent until it is stopped or the machine is removed",
		Example: "  musterd --data-dir " + plugins.AgentDir,
		Version: version.Number,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return command.UnknownCommand(cmd, args[0])
			}
			return nil
		},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			logs := logging.New(os.Stderr)
			return agent.Run(cmd.Context(), agent.Config{
				DataDir: dataDir, Logs: logs, Clock: clock.WallClock,
				Graph: func(live *agentconfig.Live) dependency.Manifolds {
					return manifolds.Graph(manifolds.Config{Agent: live, Logs: logs, Clock: clock.WallClock, EtcDir: etcDir})
				},
			})
		},
	}
	root.PersistentFlags().StringVar(&dataDir, "data-dir", plugins.AgentDir, "the agent's data folder")
	root.Flags().StringVar(&etcDir, "etc-dir", "", "the machine's /etc, where its users and SSH host keys are; without it the agent leaves SSH alone")
	root.AddCommand(recoverCommand(env, &dataDir), redirectCommand(env, &dataDir), rejoinCommand(env, &dataDir), resetAdminCommand(env, &dataDir), guardBridgeCommand(&dataDir))
	root.SetHelpCommand(command.Help("musterd help recover"))
	return root
}

// Command musterd is muster's machine agent.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/juju/clock"
	"github.com/juju/worker/v4/dependency"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/agentconfig"
	"github.com/muster-ha/muster/internal/logging"
	"github.com/muster-ha/muster/internal/version"
	"github.com/muster-ha/muster/manifolds"
	"github.com/muster-ha/muster/plugins"
)

func main() {
	// Raft chooses the mode of its snapshots, and they hold every secret.
	syscall.Umask(0o077)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ERROR", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var dataDir, etcDir string
	command := &cobra.Command{
		Use:               "musterd",
		Short:             "Run a machine's agent until it is stopped or the machine is removed",
		Example:           "  musterd --data-dir " + plugins.AgentDir,
		Version:           version.Number,
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(command *cobra.Command, _ []string) error {
			logs := logging.New(os.Stderr)
			return agent.Run(command.Context(), agent.Config{
				DataDir: dataDir, Logs: logs, Clock: clock.WallClock,
				Graph: func(live *agentconfig.Live) dependency.Manifolds {
					return manifolds.Graph(manifolds.Config{Agent: live, Logs: logs, Clock: clock.WallClock, EtcDir: etcDir})
				},
			})
		},
	}
	command.PersistentFlags().StringVar(&dataDir, "data-dir", plugins.AgentDir, "the agent's data folder")
	command.Flags().StringVar(&etcDir, "etc-dir", "", "the machine's /etc, where its users and SSH host keys are; without it the agent leaves SSH alone")
	command.AddCommand(recoverCommand(&dataDir), redirectCommand(&dataDir), resetAdminCommand(&dataDir))
	return command
}

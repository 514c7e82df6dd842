package main

import (
	"log/slog"
	"os"

	"github.com/juju/clock"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/machine/hostbridge"
	"github.com/muster-ha/muster/internal/machine/logging"
)

// guardBridgeCommand is run by systemd, and never by people.
func guardBridgeCommand(dataDir *string) *cobra.Command {
	return &cobra.Command{
		Use:     hostbridge.GuardCommand,
		Short:   "Make the bridge that the agent has planned, and undo it if it cuts the host off",
		Example: "  musterd " + hostbridge.GuardCommand,
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return hostbridge.Guard{
				Dir: hostbridge.DirIn(*dataDir), System: hostbridge.Linux{DataDir: *dataDir},
				Clock: clock.WallClock, Logger: slog.New(logging.TextHandler(os.Stderr, slog.LevelInfo)),
			}.Run(cmd.Context())
		},
	}
}

// Package logcmd holds the commands that read records: agents' logs, the past
// statuses of machines and units, and the audit log.
package logcmd

import (
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{debugLogCommand(env), statusLogCommand(env), auditLogCommand(env)}
}

// utcFlag gives a command --utc, and returns what writes a time as status does.
func utcFlag(cmd *cobra.Command) func(*timestamppb.Timestamp) string {
	utc := cmd.Flags().Bool("utc", false, "show times in UTC")
	return func(at *timestamppb.Timestamp) string { return describe.Times(*utc).Full(at) }
}

func warnIfStale(env *command.Env, stale *musterv1.Staleness) {
	if stale != nil {
		env.Warnf("the latest entries may be missing: %s", stale.GetReason())
	}
}

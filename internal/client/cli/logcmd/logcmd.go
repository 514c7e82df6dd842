// Package logcmd holds the commands that read records: agents' logs, machines'
// past statuses, and the audit log.
package logcmd

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{debugLogCommand(env), statusLogCommand(env), auditLogCommand(env)}
}

// utcFlag gives a command --utc, and returns what writes a time as status does.
func utcFlag(cmd *cobra.Command) func(*timestamppb.Timestamp) string {
	utc := cmd.Flags().Bool("utc", false, "show times in UTC")
	return func(at *timestamppb.Timestamp) string {
		if *utc {
			return at.AsTime().Format(time.DateTime + "Z07:00")
		}
		return at.AsTime().Local().Format("02 Jan 2006 15:04:05Z07:00")
	}
}

// callAnyway looks for a controller with quorum, and failing that asks any.
// allowStale points into the request.
func callAnyway[Request, Response any](
	ctx context.Context, method func(context.Context, *Request) (*Response, error), request *Request, allowStale *bool,
) (*Response, error) {
	response, err := command.Call(ctx, method, request)
	if api.IsNoQuorum(err) && !*allowStale {
		*allowStale = true
		return command.Call(ctx, method, request)
	}
	return response, err
}

func warnIfStale(env *command.Env, stale *musterv1.Staleness) {
	if stale != nil {
		env.Warnf("the latest entries may be missing: %s", stale.GetReason())
	}
}

func controllerMachines(ids []string) string {
	if len(ids) == 1 {
		return "controller machine " + ids[0]
	}
	return "controller machines " + strings.Join(ids, ", ")
}

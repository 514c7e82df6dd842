// Package usercmd holds the commands that manage users, and those with which a
// user's client joins and leaves a controller, and renews and exports its certificate.
package usercmd

import (
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		addCommand(env), listCommand(env), showCommand(env), resetCommand(env), removeCommand(env), enableCommand(env),
		grantCommand(env), revokeCommand(env),
		registerCommand(env), unregisterCommand(env), whoamiCommand(env), renewCommand(env), exportCommand(env),
	}
}

var accessNames = map[musterv1.Access]domain.Access{
	musterv1.Access_ACCESS_READ:      domain.ReadOnly,
	musterv1.Access_ACCESS_SUPERUSER: domain.Superuser,
	musterv1.Access_ACCESS_NONE:      domain.NoAccess,
}

// oneUser takes exactly one argument, a user's name.
var oneUser = cobra.MatchAll(command.One("user"), startsWithUser)

func startsWithUser(_ *cobra.Command, args []string) error {
	_, err := domain.ParseUserName(args[0])
	return err
}

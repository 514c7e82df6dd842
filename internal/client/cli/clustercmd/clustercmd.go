// Package clustercmd holds the commands that bootstrap, back up, restore and destroy
// a cluster, and those that manage the client's clouds and credentials.
package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		bootstrapCommand(env),
		destroyCommand(env),
		killCommand(env),
		addCloudCommand(env),
		cloudsCommand(env),
		showCloudCommand(env),
		updateCloudCommand(env),
		removeCloudCommand(env),
		addCredentialCommand(env),
		updateCredentialCommand(env),
		credentialsCommand(env),
		removeCredentialCommand(env),
	}
}

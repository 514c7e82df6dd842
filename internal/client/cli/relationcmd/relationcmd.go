// Package relationcmd holds the commands that relate applications, and that expose them.
package relationcmd

import (
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{integrateCommand(env), removeRelationCommand(env), exposeCommand(env), unexposeCommand(env)}
}

// twoEndpoints checks that the arguments are two of APPLICATION[:ENDPOINT].
func twoEndpoints(cmd *cobra.Command, args []string) error {
	if len(args) != 2 {
		return command.Usagef("give two applications, each with or without an endpoint: muster %s web db:server", cmd.Name())
	}
	for _, arg := range args {
		if _, err := domain.ParseEndpointRef(arg); err != nil {
			return command.Usage(err)
		}
	}
	return nil
}

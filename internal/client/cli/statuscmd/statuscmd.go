// Package statuscmd holds the commands that show models, machines and controllers.
// Their YAML and JSON have Juju's keys in Juju's order; muster's own come after.
package statuscmd

import (
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		statusCommand(env), machinesCommand(env), showMachineCommand(env),
		showControllerCommand(env), controllersCommand(env), wait.Command(env),
	}
}

// warnIfOutdated warns of an answer that came without quorum, or from a controller
// that a recovery or a restore has superseded.
func warnIfOutdated(env *command.Env, stale *musterv1.Staleness, superseded string) {
	if stale != nil {
		env.Warnf("this answer is stale: %s", stale.GetReason())
	}
	if superseded != "" {
		env.Warnf("%s", superseded)
	}
}

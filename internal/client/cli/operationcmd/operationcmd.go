// Package operationcmd has the commands that run charms' actions and reboots, and that show, resume and cancel operations and their tasks.
package operationcmd

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		actionsCommand(env), showActionCommand(env), runCommand(env), rebootCommand(env), powerCycleCommand(env),
		reprovisionCommand(env), resumeOperationCommand(env),
		operationsCommand(env), showOperationCommand(env), showTaskCommand(env), cancelOperationCommand(env), cancelTaskCommand(env),
	}
}

// parseID reads the number of an operation or a task. what says which.
func parseID(what, text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, command.Usagef(`%.40q is not the number of %s; "muster operations" lists them`, text, what)
	}
	return id, nil
}

// oneID takes one argument, and stores it as a number.
func oneID(what string, id *int64) cobra.PositionalArgs {
	return cobra.MatchAll(command.One("id"), func(_ *cobra.Command, args []string) (err error) {
		*id, err = parseID(what, args[0])
		return err
	})
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }

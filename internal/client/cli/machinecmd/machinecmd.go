// Package machinecmd holds the commands that add, adopt, retry and remove machines,
// controllers among them, and the one that puts a controller into maintenance.
package machinecmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{addCommand(env), adoptCommand(env), removeCommand(env), retryCommand(env), setLabelCommand(env), enableHACommand(env), maintenanceCommand(env), lockCommand(env), unlockCommand(env)}
}

// constraintsFlag is --constraints, which may be repeated.
type constraintsFlag []string

func (f *constraintsFlag) register(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVar((*[]string)(f), "constraints", nil, usage)
}

func (f *constraintsFlag) canonical() (string, error) {
	value, err := constraints.Parse(*f...)
	return value.String(), command.Usage(err)
}

// sortedIDs returns machines' ids in order, and without repeats.
func sortedIDs(ids []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(ids), func(a, b string) int { return domain.MachineID(a).Compare(domain.MachineID(b)) }))
}

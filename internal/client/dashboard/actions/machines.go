package actions

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// A plan has the ids that its selectors matched, so the machines that were agreed to are the ones that are acted on.

func planAddMachine(_ context.Context, _ *command.Conn, f form) (Command, error) {
	planned := Command{Name: string(AddMachine), Flags: f.flags("count", "constraints", "base", "label")}
	if placement := f.text("placement"); placement != "" {
		planned.Arguments = []string{placement}
	}
	return planned, nil
}

func selectMachines(ctx context.Context, f form, choose func(context.Context, []string) ([]string, error)) ([]string, error) {
	selectors, err := f.targets("a machine")
	if err != nil {
		return nil, err
	}
	return choose(ctx, selectors)
}

// A retry releases the node that was kept for inspection.
func planRetry(ctx context.Context, conn *command.Conn, f form) (Command, error) {
	ids, err := selectMachines(ctx, f, conn.SelectMachines)
	return Command{Name: string(Retry), Flags: f.flags("constraints", "to"), Arguments: ids, Destructive: true}, err
}

func planReboot(ctx context.Context, conn *command.Conn, f form) (Command, error) {
	ids, err := selectMachines(ctx, f, conn.SelectMachines)
	flags := slices.Concat(f.flags("batch", "before", "check"), f.switches("by-zone"))
	return Command{Name: string(Reboot), Flags: flags, Arguments: ids, Destructive: true}, err
}

func planRemoveMachine(ctx context.Context, conn *command.Conn, f form) (Command, error) {
	ids, err := selectMachines(ctx, f, conn.SelectMachinesToWipe)
	flags := f.switches("force", "keep-instance", "release")
	return Command{Name: string(RemoveMachine), Flags: flags, Arguments: ids, Destructive: true, Prompts: true}, err
}

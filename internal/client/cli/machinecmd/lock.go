package machinecmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/teardown"
)

func lockCommand(env *command.Env) *cobra.Command {
	return completeLockCommand(env, false, &cobra.Command{
		Use:   "lock-machine <selector>...",
		Short: "Guard machines against every command that would wipe them",
		Long: `Lock machines. Until they are unlocked, every command that would wipe or remove
one is refused, even with --force: remove-machine, reprovision-machine,
retry-provisioning, apply --prune, destroy-model, destroy-controller and
kill-controller. A locked container guards its host too.

Units can still be removed, and leave their locked machine in place. A locked
machine can still be rebooted.

` + command.SelectorHelp,
		Example: "  muster lock-machine 3 4\n  muster lock-machine ceph-osd",
	})
}

func unlockCommand(env *command.Env) *cobra.Command {
	return completeLockCommand(env, true, &cobra.Command{
		Use:     "unlock-machine <selector>...",
		Short:   "Let locked machines be removed or wiped again",
		Long:    "Undo lock-machine.\n\n" + command.SelectorHelp,
		Example: "  muster unlock-machine 3",
	})
}

func completeLockCommand(env *command.Env, unlock bool, cmd *cobra.Command) *cobra.Command {
	state := "locked"
	if unlock {
		state = "unlocked"
	}
	cmd.Args = cobra.MatchAll(command.Needs("machine"), command.Selectors)
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, selectors []string) error {
		ids, err := conn.SelectMachines(ctx, selectors)
		if err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Locks().LockMachines, &musterv1.LockMachinesRequest{Model: conn.Model, Machines: ids, Unlock: unlock})
		if err != nil {
			return err
		}
		for _, id := range ids {
			if slices.Contains(response.GetChanged(), id) {
				env.Infof("%s %s", state, describe.Machine(id))
			} else {
				env.Infof("%s is already %s", describe.Machine(id), state)
			}
		}
		status, err := conn.ReadStatus(ctx, conn.Model)
		if err == nil {
			err = teardown.SaveLocks(env.Store, conn.Record.Name, status)
		}
		if err != nil {
			env.Warnf(`this client could not save the locks for kill-controller; "muster status" tries again: %v`, err)
		}
		return nil
	})
	return cmd
}

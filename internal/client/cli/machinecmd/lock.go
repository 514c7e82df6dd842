package machinecmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

// lockTimeout outlasts the longest pause between the leader's tries.
const lockTimeout = 2 * time.Minute

func lockCommand(env *command.Env) *cobra.Command {
	return completeLockCommand(env, false, &cobra.Command{
		Use:   "lock-machine <selector>...",
		Short: "Guard machines against every command that would wipe them",
		Long: `Lock machines. Until they are unlocked, every command that would wipe or remove
one is refused, even with --force: remove-machine, reprovision-machine,
retry-provisioning, apply --prune, destroy-model, destroy-controller and
kill-controller. A locked container guards its host too.

The lock is also put on the instance's mark in the cloud, where kill-controller
finds it when no controller answers. The command waits for that, and fails if the
cloud does not have the lock in time.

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
		Long:    "Undo lock-machine, and wait until the lock is off the instance's mark in the cloud.\n\n" + command.SelectorHelp,
		Example: "  muster unlock-machine 3",
	})
}

func completeLockCommand(env *command.Env, unlock bool, cmd *cobra.Command) *cobra.Command {
	state, meanwhile := "locked", "The controllers have the lock, but until the cloud does, kill-controller would wipe the machine if none of them answered"
	if unlock {
		state, meanwhile = "unlocked", "The controllers have unlocked it, but until the cloud follows, kill-controller needs --ignore-locks"
	}
	waiting := wait.Always(env, cmd, lockTimeout)
	cmd.Args = cobra.MatchAll(command.Needs("machine"), command.Selectors)
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, selectors []string) error {
		if err := waiting.Validate(false); err != nil {
			return err
		}
		ids, err := conn.SelectMachines(ctx, selectors)
		if err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Locks().LockMachines, &musterv1.LockMachinesRequest{Model: conn.Model, Machines: ids, Unlock: unlock})
		if err != nil {
			return err
		}
		if err := waiting.Follow(ctx, conn, wait.LocksMarked(conn.Model, ids, !unlock)); err != nil {
			return fmt.Errorf("%w. %s. muster keeps trying; run this command again to wait for it", err, meanwhile)
		}
		for _, id := range ids {
			if slices.Contains(response.GetChanged(), id) {
				env.Infof("%s %s", state, describe.Machine(id))
			} else {
				env.Infof("%s is already %s", describe.Machine(id), state)
			}
		}
		return nil
	})
	return cmd
}

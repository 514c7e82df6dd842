package wait

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// LocksMarked is reached when the cloud shows that the machines have been locked, or unlocked.
func LocksMarked(model string, ids []string, locked bool) Goal {
	involved := slices.Compact(slices.Sorted(slices.Values(slices.Concat(ids, lists.Map(ids, outermost)))))
	return Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: model, Machines: involved},
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			status, err := conn.ReadStatus(ctx, model, involved...)
			if err != nil {
				return Verdict{}, err
			}
			byID := describe.ByID(status.GetMachines())
			var verdict Verdict
			for _, id := range ids {
				state, text := lockState(byID[id], byID[outermost(id)].GetPendingLock(), locked)
				verdict.add("machine "+id, state, text)
			}
			return verdict, nil
		},
	}
}

// outermost returns the machine whose instance bears the lock of a machine or container.
func outermost(id string) string { return cmp.Or(string(domain.MachineID(id).Host()), id) }

// lockState judges a machine, which is nil if it is gone.
func lockState(m *musterv1.Machine, pending *musterv1.PendingLock, locked bool) (State, string) {
	switch {
	case m.GetLocked() != locked && locked:
		return Failed, "unlocked while waiting for it"
	case m.GetLocked() != locked:
		return Failed, "locked again while waiting for it"
	case pending.GetNoInstance():
		return Reached, pending.GetMessage()
	case pending != nil:
		return Waiting, pending.GetMessage()
	case locked:
		return Reached, "the cloud has the lock"
	default:
		return Reached, "the cloud is up to date"
	}
}

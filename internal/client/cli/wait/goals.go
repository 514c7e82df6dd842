package wait

import (
	"context"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Started is reached when the machines' agents have started.
func Started(model string, ids []string) Goal {
	return StartedAndSeen(model, ids, new([]*musterv1.Machine))
}

// StartedAndSeen is Started, and leaves the machines in latest as it last saw them.
func StartedAndSeen(model string, ids []string, latest *[]*musterv1.Machine) Goal {
	return Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: model, Machines: ids},
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			status, err := conn.ReadStatus(ctx, model, ids...)
			if err != nil {
				return Verdict{}, err
			}
			*latest = status.GetMachines()
			return judgeStarted(ids, status.GetMachines()), nil
		},
	}
}

// Removed is reached when the machines are gone and, if any was a controller,
// the votes are odd again.
func Removed(model string, ids []string, controllers bool) Goal {
	watch := &musterv1.WatchMachinesRequest{Model: model, Machines: ids}
	if controllers {
		// The last step may be another machine giving up its vote.
		watch.Machines = nil
	}
	return Goal{
		Watch: watch,
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			status, err := conn.ReadStatus(ctx, model, ids...)
			if err != nil {
				return Verdict{}, err
			}
			var cluster *musterv1.GetControllerResponse
			if controllers {
				if cluster, err = conn.ReadController(ctx); err != nil {
					return Verdict{}, err
				}
			}
			return judgeRemoved(ids, status.GetMachines(), cluster), nil
		},
	}
}

// HighlyAvailable is reached when every controller has started and has its
// vote or stands by. ids are the controllers that were asked for.
func HighlyAvailable(ids []string) Goal {
	return Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: domain.ControllerModelName},
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			cluster, err := conn.ReadController(ctx)
			if err != nil {
				return Verdict{}, err
			}
			return judgeHA(ids, cluster), nil
		},
	}
}

// ModelGone is reached when a model's record has gone. ids are its machines.
func ModelGone(name string, uuid domain.ModelUUID, ids []string) Goal {
	return Goal{
		Watch: &musterv1.WatchMachinesRequest{Model: string(uuid)},
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			status, err := conn.ReadStatus(ctx, string(uuid))
			gone := errors.Is(err, errors.NotFound)
			if err != nil && !gone {
				return Verdict{}, err
			}
			verdict := judgeRemoved(ids, status.GetMachines(), nil)
			if gone {
				verdict.add("model "+name, Reached, "destroyed")
			} else if !verdict.has(Waiting) {
				verdict.add("model "+name, Waiting, "empty")
			}
			return verdict, nil
		},
	}
}

// ControllersAdded is HighlyAvailable for a command that knows only the controllers that it added.
func ControllersAdded(added []string) Goal {
	goal := HighlyAvailable(added)
	goal.Check = func(ctx context.Context, conn *command.Conn) (Verdict, error) {
		cluster, err := conn.ReadController(ctx)
		if err != nil {
			return Verdict{}, err
		}
		ids := slices.Clone(added)
		for _, m := range cluster.GetMachines() {
			if !isLeaving(m) && !slices.Contains(added, m.GetId()) {
				ids = append(ids, m.GetId())
			}
		}
		return judgeHA(ids, cluster), nil
	}
	return goal
}

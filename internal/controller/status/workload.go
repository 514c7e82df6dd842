package status

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	workloadUnknown     = musterv1.WorkloadState_WORKLOAD_STATE_UNKNOWN
	workloadTerminated  = musterv1.WorkloadState_WORKLOAD_STATE_TERMINATED
	workloadActive      = musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE
	workloadWaiting     = musterv1.WorkloadState_WORKLOAD_STATE_WAITING
	workloadMaintenance = musterv1.WorkloadState_WORKLOAD_STATE_MAINTENANCE
	workloadBlocked     = musterv1.WorkloadState_WORKLOAD_STATE_BLOCKED
	workloadError       = musterv1.WorkloadState_WORKLOAD_STATE_ERROR

	// Scripts that were written for Juju match these two.
	waitingForMachine = "waiting for machine"
	installingCharm   = "installing charm software"
)

var workloadStates = map[domain.WorkloadState]musterv1.WorkloadState{
	domain.WorkloadActive:      workloadActive,
	domain.WorkloadWaiting:     workloadWaiting,
	domain.WorkloadMaintenance: workloadMaintenance,
	domain.WorkloadBlocked:     workloadBlocked,
}

// Workload returns a unit's workload status, as it is shown while its agent is up.
func Workload(c domain.UnitContext) *musterv1.WorkloadStatus {
	unit := c.Unit
	since := cmp.Or(unit.ProgressSince, unit.Since)
	// What a charm said before its removal began is no longer true.
	tearingDown := unit.Life != domain.Alive && unit.Progress.Installed && (unit.Workload == nil || unit.Workload.Since.Before(unit.Since))
	switch {
	case unit.Failure != nil:
		return workload(workloadError, hookFailed(unit.Failure.Hook), unit.Failure.At)
	case unit.Progress.Removed:
		return workload(workloadTerminated, "", since)
	case tearingDown:
		return workload(workloadMaintenance, "being removed", unit.Since)
	case unit.Workload != nil:
		return setByCharm(*unit.Workload)
	case !c.Machine.Started():
		return workload(workloadWaiting, waitingForMachine, unit.Since)
	case unit.Incarnation == "":
		return workload(workloadWaiting, "agent initialising", unit.Since)
	case !unit.Progress.Started:
		return workload(workloadMaintenance, installingCharm, since)
	default:
		return workload(workloadUnknown, "", since)
	}
}

// ApplicationStatus returns what an application's leader set, or else the worst of its
// units' statuses. A unit in error overrides the leader.
func ApplicationStatus(application domain.Application, units []*musterv1.Unit) *musterv1.WorkloadStatus {
	var worst *musterv1.WorkloadStatus
	for _, unit := range units {
		// The states are numbered from the mildest to the worst.
		if unit.GetWorkload().GetState() > worst.GetState() {
			worst = unit.GetWorkload()
		}
	}
	switch {
	case application.Status != nil && worst.GetState() != workloadError:
		return setByCharm(*application.Status)
	case worst == nil:
		return workload(workloadUnknown, "", application.Since)
	default:
		return &musterv1.WorkloadStatus{State: worst.GetState(), Message: worst.GetMessage(), Since: worst.GetSince()}
	}
}

func workload(state musterv1.WorkloadState, message string, since time.Time) *musterv1.WorkloadStatus {
	return &musterv1.WorkloadStatus{State: state, Message: message, Since: timestamppb.New(since)}
}

func setByCharm(set domain.WorkloadStatus) *musterv1.WorkloadStatus {
	return workload(cmp.Or(workloadStates[set.State], workloadUnknown), set.Message, set.Since)
}

func hookFailed(hook domain.Hook) string { return fmt.Sprintf("hook failed: %q", hook.Name()) }

func runningHook(hook domain.Hook) string {
	return fmt.Sprintf("running %s hook%s", hook.Name(), about(hook))
}

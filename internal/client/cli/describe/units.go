package describe

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

var (
	unitAgentStates = map[musterv1.UnitAgentState]string{
		musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING: "allocating",
		musterv1.UnitAgentState_UNIT_AGENT_STATE_EXECUTING:  "executing",
		musterv1.UnitAgentState_UNIT_AGENT_STATE_IDLE:       "idle",
		musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST:       "lost",
		musterv1.UnitAgentState_UNIT_AGENT_STATE_ERROR:      "error",
	}
	workloadStates = map[musterv1.WorkloadState]string{
		musterv1.WorkloadState_WORKLOAD_STATE_TERMINATED:  "terminated",
		musterv1.WorkloadState_WORKLOAD_STATE_ACTIVE:      "active",
		musterv1.WorkloadState_WORKLOAD_STATE_WAITING:     "waiting",
		musterv1.WorkloadState_WORKLOAD_STATE_MAINTENANCE: "maintenance",
		musterv1.WorkloadState_WORKLOAD_STATE_BLOCKED:     "blocked",
		musterv1.WorkloadState_WORKLOAD_STATE_ERROR:       "error",
	}
)

// UnitAgent names the state of a unit's agent.
func UnitAgent(status *musterv1.UnitAgentStatus) string {
	return cmp.Or(unitAgentStates[status.GetState()], unknown)
}

// Workload names the state of a unit's workload, or of an application.
func Workload(status *musterv1.WorkloadStatus) string {
	return cmp.Or(workloadStates[status.GetState()], unknown)
}

// UnitMessage is a unit's line in status: the hook that has been running a while, what the
// charm says, and what the unit waits for. now is by the controller's clock.
func UnitMessage(unit *musterv1.Unit, now time.Time) string {
	said, waiting := unit.GetWorkload().GetMessage(), unit.GetWaiting()
	var hook string
	if running := unit.GetRunning(); running != nil {
		hook = fmt.Sprintf("(%s, %s) ", running.GetHook(), max(now.Sub(running.GetSince().AsTime()), 0).Truncate(time.Second))
		if Life(unit.GetLife()) == "" {
			// It waits for that hook. A dying unit also says how to stop waiting.
			waiting = ""
		}
	}
	if strings.HasPrefix(waiting, said) {
		said = ""
	}
	return strings.TrimSpace(hook + Join(said, waiting))
}

// Refresh says how far a refresh in batches has come, and is "" if there is none.
func Refresh(application *musterv1.Application) string {
	refresh := application.GetRefresh()
	switch {
	case refresh == nil:
		return ""
	case refresh.GetStopped() != "":
		return fmt.Sprintf("refresh stopped with %s left: %s", UnitList(refresh.GetLeft()), refresh.GetStopped())
	case len(refresh.GetTurn()) == 0:
		return fmt.Sprintf("refreshing %d at a time, %d left", refresh.GetBatch(), len(refresh.GetLeft()))
	default:
		return fmt.Sprintf("refreshing %s, %d left", lists.Abridge(refresh.GetTurn(), ", ", MaxListed), len(refresh.GetLeft()))
	}
}

// UnitList returns "no units", "unit web/0" or "units web/0, web/1".
func UnitList(names []string) string {
	switch len(names) {
	case 0:
		return "no units"
	case 1:
		return "unit " + names[0]
	default:
		return "units " + lists.Abridge(names, ", ", MaxListed)
	}
}

// Application returns text such as "application web, with units web/0, web/1".
func Application(application *musterv1.Application) string {
	var names []string
	for _, unit := range application.GetUnits() {
		names = append(names, unit.GetName())
	}
	return "application " + application.GetName() + ", with " + UnitList(names)
}

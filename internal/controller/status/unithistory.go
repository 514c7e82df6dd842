package status

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
)

// UnitHistory returns the statuses that a unit's events gave it, oldest first.
func UnitHistory(events []store.UnitEvent) (entries []*musterv1.UnitLogEntry) {
	agent := func(state musterv1.UnitAgentState, message string, at time.Time) {
		status := &musterv1.UnitAgentStatus{State: state, Message: message, Since: timestamppb.New(at)}
		entries = append(entries, &musterv1.UnitLogEntry{Status: &musterv1.UnitLogEntry_Agent{Agent: status}})
	}
	work := func(status *musterv1.WorkloadStatus) {
		entries = append(entries, &musterv1.UnitLogEntry{Status: &musterv1.UnitLogEntry_Workload{Workload: status}})
	}
	// A hook is recorded when it ends, after what it set, but with the time at which it began.
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b store.UnitEvent) int { return a.At.Compare(b.At) })
	for _, event := range events {
		switch event.Kind {
		case store.UnitAdded:
			agent(agentAllocating, "", event.At)
			work(workload(workloadWaiting, waitingForMachine, event.At))
		case store.UnitBegan:
			work(workload(workloadMaintenance, installingCharm, event.At))
		case store.UnitRanHook:
			agent(agentExecuting, runningHook(event.Hook), event.At)
		case store.UnitFailedHook:
			agent(agentError, hookFailed(event.Hook), event.At)
			entries[len(entries)-1].Failure = describeHookFailure(event.Failure)
		case store.UnitSettled:
			agent(agentIdle, "", event.At)
		case store.UnitSetWorkload:
			set := *event.Workload
			set.Since = event.At
			work(setByCharm(set))
		case store.UnitDying:
			work(workload(workloadMaintenance, "being removed", event.At))
		}
	}
	return entries
}

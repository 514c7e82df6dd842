package pages

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

// timeline is what has happened to a machine or a unit, the newest first.
type timeline struct {
	Events []event
	// Missing says why the past statuses are not among the events.
	Missing *message
}

type event struct {
	Time          string
	Tone          tone
	Title, Detail string
	// Output is the last lines of a hook that failed.
	Output string
	// Minor means that it is only a change of status.
	Minor bool

	at time.Time
}

// Key stays the same while newer events arrive.
func (e event) Key() string { return fmt.Sprint(e.at.UnixNano(), e.Title) }

func (v *view) newestFirst(events []event) []event {
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	slices.Reverse(events)
	for i := range events {
		events[i].Time = v.clock(events[i].at)
	}
	return events
}

var outcomeTones = map[musterv1.AttemptOutcome]tone{
	musterv1.AttemptOutcome_ATTEMPT_OUTCOME_IN_PROGRESS: busy,
	musterv1.AttemptOutcome_ATTEMPT_OUTCOME_SUCCEEDED:   good,
	musterv1.AttemptOutcome_ATTEMPT_OUTCOME_FAILED:      bad,
	musterv1.AttemptOutcome_ATTEMPT_OUTCOME_ABANDONED:   idle,
	musterv1.AttemptOutcome_ATTEMPT_OUTCOME_UNSPECIFIED: idle,
}

func (v *view) machineTimeline(m Model, machine *musterv1.Machine) timeline {
	history := live.Ask(v.Viewer, live.MachineHistory(m.Name, domain.MachineID(machine.GetId())))
	var events []event
	for _, attempt := range machine.GetAttempts() {
		failure := attempt.GetFailure()
		events = append(events, event{
			at: attempt.GetBegan().AsTime(), Tone: outcomeTones[attempt.GetOutcome()],
			Title:  fmt.Sprintf("Attempt %d%s: %s", attempt.GetNumber(), when(attempt.GetNode() != "", " on "+attempt.GetNode()), describe.Outcome(attempt)),
			Detail: joined(failure.GetMessage(), failure.GetKind(), when(failure != nil && attempt.GetHeld(), "its node is still held")),
		})
	}
	for _, entry := range history.Value.GetEntries() {
		past := &musterv1.Machine{Agent: entry.GetAgent(), Instance: entry.GetInstance()}
		next := event{at: entry.GetInstance().GetSince().AsTime(), Tone: idle, Title: "Instance: " + describe.Instance(past), Detail: entry.GetInstance().GetMessage(), Minor: true}
		if agent := entry.GetAgent(); agent != nil {
			next.at, next.Title, next.Detail = agent.GetSince().AsTime(), joined("Agent: "+describe.Agent(past), describe.Life(entry.GetLife())), agent.GetMessage()
		}
		if describe.MachineHealth(past) == describe.Failing {
			// Its attempt has said why provisioning failed.
			next.Tone, next.Minor = bad, entry.GetInstance().GetState() == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR
		}
		events = append(events, next)
	}
	return timeline{Events: v.newestFirst(events), Missing: missing("the past statuses", history)}
}

func (v *view) unitTimeline(m Model, unit domain.UnitName) timeline {
	history := live.Ask(v.Viewer, live.UnitHistory(m.Name, unit))
	var events []event
	for _, entry := range history.Value.GetEntries() {
		switch agent, workload := entry.GetAgent(), entry.GetWorkload(); {
		case workload != nil:
			events = append(events, event{
				at: workload.GetSince().AsTime(), Tone: healthTones[describe.WorkloadHealth(workload.GetState())],
				Title: "Workload: " + describe.Workload(workload), Detail: workload.GetMessage(),
			})
		case agent.GetState() == musterv1.UnitAgentState_UNIT_AGENT_STATE_ERROR:
			events = append(events, event{
				at: agent.GetSince().AsTime(), Tone: bad, Title: agent.GetMessage(),
				Detail: failureReason(entry.GetFailure()), Output: strings.Join(entry.GetFailure().GetOutput(), "\n"),
			})
		case agent.GetMessage() != "":
			events = append(events, event{at: agent.GetSince().AsTime(), Tone: idle, Title: agent.GetMessage(), Minor: true})
		default:
			events = append(events, event{at: agent.GetSince().AsTime(), Tone: idle, Title: "Agent: " + describe.UnitAgent(agent), Minor: true})
		}
	}
	return timeline{Events: v.newestFirst(events), Missing: missing("the past hooks", history)}
}

func failureReason(failure *musterv1.HookFailure) string {
	if failure.GetExitCode() != 0 {
		return fmt.Sprint("it exited with status ", failure.GetExitCode())
	}
	return failure.GetReason()
}

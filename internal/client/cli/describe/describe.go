// Package describe turns the API's answers into the text that several commands
// print: the names of states, which are Juju's wherever Juju has one, times, and the
// names of machines with their hosts.
package describe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// unknown stands for a state that only a newer controller has.
const unknown = "unknown"

var (
	lives = map[musterv1.Life]string{
		musterv1.Life_LIFE_DYING: "dying",
		musterv1.Life_LIFE_DEAD:  "dead",
	}
	agentStates = map[musterv1.AgentState]string{
		musterv1.AgentState_AGENT_STATE_PENDING: "pending",
		musterv1.AgentState_AGENT_STATE_STARTED: "started",
		musterv1.AgentState_AGENT_STATE_STOPPED: "stopped",
		musterv1.AgentState_AGENT_STATE_DOWN:    "down",
	}
	instanceStates = map[musterv1.InstanceState]string{
		musterv1.InstanceState_INSTANCE_STATE_PENDING:            "pending",
		musterv1.InstanceState_INSTANCE_STATE_ALLOCATING:         "allocating",
		musterv1.InstanceState_INSTANCE_STATE_RUNNING:            "running",
		musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR: "provisioning error",
		musterv1.InstanceState_INSTANCE_STATE_ERROR:              "error",
		musterv1.InstanceState_INSTANCE_STATE_STOPPED:            "stopped",
		musterv1.InstanceState_INSTANCE_STATE_RELEASING:          "releasing",
	}
	votes = map[musterv1.Vote]string{
		musterv1.Vote_VOTE_HAS_VOTE:      "has-vote",
		musterv1.Vote_VOTE_ADDING_VOTE:   "adding-vote",
		musterv1.Vote_VOTE_REMOVING_VOTE: "removing-vote",
		musterv1.Vote_VOTE_NO_VOTE:       "no-vote",
	}
	haStates = map[musterv1.HAState]string{
		musterv1.HAState_HA_STATE_ENABLED: "ha-enabled",
		musterv1.HAState_HA_STATE_PENDING: "ha-pending",
		musterv1.HAState_HA_STATE_DOWN:    "down, lost connection",
		musterv1.HAState_HA_STATE_STANDBY: "standby",
		musterv1.HAState_HA_STATE_LEAVING: "leaving",
	}
	outcomes = map[musterv1.AttemptOutcome]string{
		musterv1.AttemptOutcome_ATTEMPT_OUTCOME_IN_PROGRESS: "in-progress",
		musterv1.AttemptOutcome_ATTEMPT_OUTCOME_SUCCEEDED:   "succeeded",
		musterv1.AttemptOutcome_ATTEMPT_OUTCOME_FAILED:      "failed",
		musterv1.AttemptOutcome_ATTEMPT_OUTCOME_ABANDONED:   "abandoned",
	}
)

// IsState reports whether a word names a state of a machine, an instance or a unit.
func IsState(word string) bool {
	return word == unknown || hasValue(agentStates, word) || hasValue(instanceStates, word) || hasValue(unitAgentStates, word) || hasValue(workloadStates, word)
}

func hasValue[State comparable](names map[State]string, word string) bool {
	return slices.Contains(slices.Collect(maps.Values(names)), word)
}

// Life is "dying" or "dead", and "" while alive.
func Life(life musterv1.Life) string { return lives[life] }

// ModelStatus is "available" or "destroying".
func ModelStatus(model *musterv1.ModelInfo) string {
	if Life(model.GetLife()) != "" {
		return "destroying"
	}
	return "available"
}

// Agent names the state of a machine's agent.
func Agent(m *musterv1.Machine) string { return cmp.Or(agentStates[m.GetAgent().GetState()], unknown) }

// Instance names the state of a machine's instance.
func Instance(m *musterv1.Machine) string {
	return cmp.Or(instanceStates[m.GetInstance().GetState()], unknown)
}

// Vote names a controller's vote, and is "" for any other machine.
func Vote(m *musterv1.Machine) string { return votes[m.GetController().GetVote()] }

// HA names a controller's part in high availability, and is "" for a lone one.
func HA(m *musterv1.Machine) string { return haStates[m.GetController().GetHaState()] }

// Outcome names how an attempt ended.
func Outcome(attempt *musterv1.Attempt) string {
	return cmp.Or(outcomes[attempt.GetOutcome()], unknown)
}

// Node is what people call a machine's instance, and "" until it has one.
func Node(m *musterv1.Machine) string {
	return cmp.Or(m.GetInstance().GetDisplayName(), m.GetInstance().GetId())
}

// InstanceMessage is the latest message about a machine's instance, or about why it has none.
func InstanceMessage(m *musterv1.Machine) string {
	return cmp.Or(m.GetInstance().GetMessage(), m.GetFailure().GetMessage())
}

// Join puts messages on one line, leaving out the empty and the repeated.
func Join(messages ...string) string {
	var kept []string
	for _, message := range messages {
		repeats := func(earlier string) bool { return strings.Contains(earlier, message) }
		if message != "" && !slices.ContainsFunc(kept, repeats) {
			kept = append(kept, message)
		}
	}
	return strings.Join(kept, "; ")
}

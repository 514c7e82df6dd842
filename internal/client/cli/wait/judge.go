package wait

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// State is how far one subject of a wait has come.
type State string

// A wait ends when none is Waiting, or any has Failed.
const (
	Waiting State = "waiting"
	Reached State = "reached"
	Failed  State = "failed"
)

// Subject is one thing that is waited for, such as "machine 3".
type Subject struct {
	Name  string
	State State
	Text  string
}

// Verdict is the judgment of one answer from the controller.
type Verdict struct {
	Subjects []Subject
	// Stalled, if set, says why more waiting is unlikely to help. The wait
	// fails with it if it lasts.
	Stalled string
	// Evidence is shown before the error of a wait that has failed, such as a hook's last lines.
	Evidence []string
}

func (v *Verdict) add(name string, state State, text string) {
	v.Subjects = append(v.Subjects, Subject{Name: name, State: state, Text: text})
}

func (v *Verdict) has(state State) bool {
	return slices.ContainsFunc(v.Subjects, func(s Subject) bool { return s.State == state })
}

func (v *Verdict) list(state State) string {
	var parts []string
	for _, subject := range v.Subjects {
		if subject.State == state {
			parts = append(parts, subject.Name+": "+subject.Text)
		}
	}
	if more := len(parts) - describe.MaxListed; more > 0 {
		parts = append(parts[:describe.MaxListed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

const (
	votesSubject     = "votes"
	removedMeanwhile = "removed while waiting for it"
)

func judgeStarted(ids []string, machines []*musterv1.Machine) Verdict {
	byID := describe.ByID(machines)
	var verdict Verdict
	for _, id := range ids {
		state, text := startState(byID[id])
		verdict.add("machine "+id, state, text)
	}
	return verdict
}

// startState judges a machine that is meant to start. It is nil if it is gone.
func startState(m *musterv1.Machine) (State, string) {
	switch {
	case m.GetLife() != musterv1.Life_LIFE_ALIVE:
		return Failed, removedMeanwhile
	case m.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED:
		return Reached, "started"
	case m.GetFailure().GetFinal():
		return Failed, fmt.Sprintf("%s (%s)", m.GetFailure().GetMessage(), m.GetFailure().GetKind())
	case m.GetAgent().GetState() != musterv1.AgentState_AGENT_STATE_PENDING:
		return Waiting, detailed(describe.Agent(m), m.GetAgent().GetMessage())
	case m.GetInstance().GetState() == musterv1.InstanceState_INSTANCE_STATE_RUNNING:
		return Waiting, "waiting for the agent on " + describe.Node(m) + " to start"
	default:
		return Waiting, detailed(describe.Instance(m), describe.InstanceMessage(m), m.GetFailure().GetMessage())
	}
}

// judgeRemoved takes a nil cluster if no controller is among the machines.
func judgeRemoved(ids []string, machines []*musterv1.Machine, cluster *musterv1.GetControllerResponse) Verdict {
	byID := describe.ByID(machines)
	var verdict Verdict
	for _, id := range ids {
		m, present := byID[id]
		switch {
		case !present:
			verdict.add("machine "+id, Reached, "removed")
		case m.GetController() != nil:
			verdict.add("machine "+id, Waiting, detailed("leaving the controllers", m.GetController().GetMessage()))
		case m.GetLife() == musterv1.Life_LIFE_DEAD:
			verdict.add("machine "+id, Waiting, detailed("releasing its instance", describe.InstanceMessage(m)))
		default:
			verdict.add("machine "+id, Waiting, detailed("stopping", m.GetAgent().GetMessage()))
		}
	}
	if cluster == nil {
		return verdict
	}
	if voters := countVoters(cluster); voters%2 == 1 && !verdict.has(Waiting) {
		verdict.add(votesSubject, Reached, fmt.Sprint(voters))
	} else if !verdict.has(Waiting) {
		verdict.add(votesSubject, Waiting, fmt.Sprintf("%d, waiting for an odd number", voters))
	}
	return verdict
}

func judgeHA(ids []string, cluster *musterv1.GetControllerResponse) Verdict {
	var (
		verdict  Verdict
		staying  = map[string]bool{}
		down     []string
		starting bool
	)
	for _, m := range cluster.GetMachines() {
		if isLeaving(m) {
			continue
		}
		staying[m.GetId()] = true
		state, text := controllerState(m)
		verdict.add("machine "+m.GetId(), state, text)
		if isDown(m) {
			down = append(down, m.GetId())
		}
		starting = starting || m.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_PENDING
	}
	// A controller that another has replaced is not missed.
	if len(staying) < len(ids) {
		for _, id := range ids {
			if !staying[id] {
				verdict.add("machine "+id, Failed, removedMeanwhile)
			}
		}
	}

	voters, wanted := countVoters(cluster), int(cluster.GetWantedVoters())
	state, text := Reached, fmt.Sprintf("%d of %d", voters, wanted)
	if voters != wanted {
		state = Waiting
	}
	for _, member := range cluster.GetMembers() {
		if member.GetVoter() && !staying[member.GetMachine()] {
			state, text = Waiting, fmt.Sprintf("%d of %d, counting a controller that is leaving", voters, wanted)
		}
	}
	verdict.add(votesSubject, state, text)

	if len(down) > 0 && !starting {
		verdict.Stalled = fmt.Sprintf(`controller machine %s is down; start it, or replace it with "muster remove-machine -m controller --force %s" and "muster enable-ha"`, down[0], down[0])
		if len(down) > 1 {
			verdict.Stalled = fmt.Sprintf(`controller machines %s are down; start them, or replace them with "muster remove-machine -m controller --force %s" and "muster enable-ha"`, strings.Join(down, ", "), strings.Join(down, " "))
		}
	}
	return verdict
}

func controllerState(m *musterv1.Machine) (State, string) {
	role := m.GetController()
	if isDown(m) {
		return Waiting, detailed("down", cmp.Or(role.GetMessage(), m.GetAgent().GetMessage()))
	}
	if state, text := startState(m); state != Reached {
		return state, text
	}
	switch {
	case role.GetVote() == musterv1.Vote_VOTE_HAS_VOTE:
		return Reached, describe.Vote(m)
	case role.GetHaState() == musterv1.HAState_HA_STATE_STANDBY:
		return Reached, describe.HA(m)
	default:
		return Waiting, detailed(describe.Vote(m), role.GetMessage())
	}
}

func isLeaving(m *musterv1.Machine) bool {
	return m.GetLife() != musterv1.Life_LIFE_ALIVE || m.GetController().GetHaState() == musterv1.HAState_HA_STATE_LEAVING
}

func isDown(m *musterv1.Machine) bool {
	return m.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_DOWN ||
		m.GetController().GetHaState() == musterv1.HAState_HA_STATE_DOWN
}

func countVoters(cluster *musterv1.GetControllerResponse) int {
	voters := 0
	for _, member := range cluster.GetMembers() {
		if member.GetVoter() {
			voters++
		}
	}
	return voters
}

// detailed follows a state with whatever the messages add to it.
func detailed(state string, messages ...string) string {
	if detail := describe.Join(messages...); detail != "" && !strings.EqualFold(detail, state) {
		return state + " (" + detail + ")"
	}
	return state
}

package wait

import (
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

type trait func(*musterv1.Machine)

func machine(id string, traits ...trait) *musterv1.Machine {
	m := &musterv1.Machine{
		Id: id, Life: musterv1.Life_LIFE_ALIVE,
		Agent:    &musterv1.AgentStatus{State: musterv1.AgentState_AGENT_STATE_STARTED},
		Instance: &musterv1.InstanceStatus{State: musterv1.InstanceState_INSTANCE_STATE_ALLOCATING},
	}
	for _, apply := range traits {
		apply(m)
	}
	return m
}

func pending(m *musterv1.Machine) { m.Agent.State = musterv1.AgentState_AGENT_STATE_PENDING }
func down(m *musterv1.Machine)    { m.Agent.State = musterv1.AgentState_AGENT_STATE_DOWN }
func dying(m *musterv1.Machine)   { m.Life = musterv1.Life_LIFE_DYING }

func failed(final bool) trait {
	return func(m *musterv1.Machine) {
		pending(m)
		m.Failure = &musterv1.Failure{Kind: "deploy-failed", Message: "disk fault", Final: final}
	}
}

func voter(m *musterv1.Machine) {
	m.Controller = &musterv1.ControllerStatus{Vote: musterv1.Vote_VOTE_HAS_VOTE}
}

func joining(m *musterv1.Machine) {
	m.Controller = &musterv1.ControllerStatus{Vote: musterv1.Vote_VOTE_ADDING_VOTE, Message: "catching up"}
}

func standby(m *musterv1.Machine) {
	m.Controller = &musterv1.ControllerStatus{Vote: musterv1.Vote_VOTE_NO_VOTE, HaState: musterv1.HAState_HA_STATE_STANDBY}
}

func cluster(wanted int32, machines ...*musterv1.Machine) *musterv1.GetControllerResponse {
	response := &musterv1.GetControllerResponse{WantedVoters: wanted, Machines: machines}
	for _, m := range machines {
		response.Members = append(response.Members, &musterv1.Member{Machine: m.Id, Voter: m.Controller.Vote == musterv1.Vote_VOTE_HAS_VOTE})
	}
	return response
}

func summary(v Verdict) string {
	switch {
	case v.has(Failed):
		return "failed " + v.list(Failed)
	case v.Stalled != "":
		return "stalled " + v.list(Waiting)
	case v.has(Waiting):
		return "waiting " + v.list(Waiting)
	default:
		return "reached"
	}
}

func TestJudgments(t *testing.T) {
	one, three := []string{"3"}, []string{"0", "1", "2"}
	status := func(traits ...trait) []*musterv1.Machine { return []*musterv1.Machine{machine("3", traits...)} }
	m0, m1 := machine("0", voter), machine("1", voter)
	for name, c := range map[string]struct {
		got  Verdict
		want string
	}{
		"started":               {judgeStarted(one, status()), "reached"},
		"failure to be retried": {judgeStarted(one, status(failed(false))), "waiting machine 3: allocating (disk fault)"},
		"final failure":         {judgeStarted(one, status(failed(true))), "failed machine 3: disk fault (deploy-failed)"},
		"dying meanwhile":       {judgeStarted(one, status(dying)), "failed machine 3: " + removedMeanwhile},
		"gone meanwhile":        {judgeStarted(one, nil), "failed machine 3: " + removedMeanwhile},

		"removed":                      {judgeRemoved(one, nil, nil), "reached"},
		"removal ignores old failures": {judgeRemoved(one, status(failed(true), dying), nil), "waiting machine 3: stopping"},
		"removed with even votes":      {judgeRemoved(one, nil, cluster(1, m0, m1)), "waiting votes: 2, waiting for an odd number"},
		"removed with odd votes":       {judgeRemoved(one, nil, cluster(1, m0, machine("1", standby))), "reached"},

		"three votes":    {judgeHA(three, cluster(3, m0, m1, machine("2", voter))), "reached"},
		"with a standby": {judgeHA(three, cluster(3, m0, m1, machine("2", voter), machine("3", standby))), "reached"},
		"catching up": {
			judgeHA(three, cluster(3, m0, m1, machine("2", joining))), "waiting machine 2: adding-vote (catching up); votes: 2 of 3",
		},
		"standbys are not votes": {judgeHA(three, cluster(3, m0, machine("1", standby), machine("2", standby))), "waiting votes: 1 of 3"},
		"controller failed": {
			judgeHA(three, cluster(3, m0, m1, machine("2", joining, failed(true)))), "failed machine 2: disk fault (deploy-failed)",
		},
		"controller removed":  {judgeHA(three, cluster(1, m0, m1)), "failed machine 2: " + removedMeanwhile},
		"controller replaced": {judgeHA(three, cluster(3, m0, m1, machine("3", voter))), "reached"},
		"controller down":     {judgeHA(three, cluster(3, m0, m1, machine("2", voter, down))), "stalled machine 2: down"},
		"down while another boots": {
			judgeHA(three, cluster(3, m0, m1, machine("2", voter, down), machine("3", joining, pending))),
			"waiting machine 2: down; machine 3: allocating",
		},
		"a leaver's vote does not count": {
			judgeHA(three, cluster(3, m0, m1, machine("2", standby), machine("3", voter, dying))),
			"waiting votes: 3 of 3, counting a controller that is leaving",
		},
	} {
		if got := summary(c.got); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func quietFollower() *follower {
	env := &command.Env{Quiet: true}
	return &follower{env: env, progress: env.StartProgress()}
}

func TestWaitRidesOutLostQuorumButNotARefusal(t *testing.T) {
	f, now := quietFollower(), time.Now()
	waiting := Verdict{Subjects: []Subject{{Name: "machine 3", State: Waiting, Text: "pending"}}}
	for _, fault := range []error{nil, apierror.New(apierror.Unavailable, "no quorum")} {
		if over, err := f.observe(waiting, fault, now); over {
			t.Fatalf("%v ended the wait: %v", fault, err)
		}
	}
	if got, want := f.outstanding(), "no quorum; before that, machine 3: pending"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if over, err := f.observe(Verdict{}, apierror.New(errors.NotFound, "no such model"), now); !over || err == nil {
		t.Errorf("a refusal gave %v, %v", over, err)
	}
}

func TestOnlyALastingStallEndsTheWait(t *testing.T) {
	f, start := quietFollower(), time.Now()
	moving := Verdict{Subjects: []Subject{{State: Waiting}}}
	stalled := Verdict{Subjects: moving.Subjects, Stalled: "machine 2 is down"}
	for i, verdict := range []Verdict{stalled, moving, stalled} {
		if over, err := f.observe(verdict, nil, start.Add(time.Duration(i)*stallTimeout)); over {
			t.Fatalf("look %d ended the wait: %v", i, err)
		}
	}
	if over, err := f.observe(stalled, nil, start.Add(3*stallTimeout)); !over || err == nil || !strings.Contains(err.Error(), "is down") {
		t.Fatalf("got %v, %v", over, err)
	}
}

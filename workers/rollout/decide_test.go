package rollout

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
)

const oldVersion, newVersion = "1.0.0", "2.0.0"

// cluster is on its way to newVersion. Each word is a controller, from machine 0:
// it runs the old release and votes, unless its letters say otherwise.
func cluster(words string) view {
	v := view{healthy: map[domain.MemberID]bool{}, attached: map[domain.MachineID]bool{}}
	v.Cluster = domain.Cluster{ControllerModel: "c", Version: oldVersion, Upgrade: domain.Upgrade{Rollout: domain.Rollout{Version: newVersion, Round: 1}}}
	for i, word := range strings.Fields(words) {
		id, member := domain.MachineID(fmt.Sprint(i)), domain.MemberID(fmt.Sprint("m", i))
		is := func(letter string) bool { return strings.Contains(word, letter) }
		machine := domain.Machine{
			Key: domain.MachineKey{Model: "c", ID: id}, Life: domain.Alive,
			Agent: &domain.Agent{Version: oldVersion}, Controller: &domain.Role{Member: member},
		}
		if is("N") {
			machine.Agent.Version = newVersion
		}
		if is("L") {
			v.leader = member
		}
		if is("T") {
			v.Cluster.Upgrade.Turn, v.holderRuns = id, machine.Agent.Version
		}
		if is("F") {
			machine.UpgradeFailure = &domain.UpgradeFailure{Version: newVersion, Round: 1, Reason: "crash"}
		}
		if is("M") {
			machine.Controller.Maintenance = &domain.Maintenance{}
		}
		if is("X") {
			machine.Life = domain.Dying
		}
		v.healthy[member], v.attached[id] = !is("D") && !is("B"), !is("D")
		v.Machines = append(v.Machines, domain.Controller{Machine: machine})
		v.Membership.Members = append(v.Membership.Members, domain.Member{ID: member, Voter: !is("S")})
	}
	return v
}

func (s step) String() string {
	switch progress := s.progress; {
	case s.finish:
		return "finish"
	case s.handOver != "":
		return "hand over to " + string(s.handOver)
	case progress.Held:
		return fmt.Sprintf("hold %s: %s", progress.Turn, progress.Note)
	case progress.Turn != "":
		return fmt.Sprintf("turn %s: %s", progress.Turn, progress.Note)
	default:
		return "nobody: " + progress.Note
	}
}

// The letters are: Leader, New, Turn, Down, Behind in the log, Standby, Failed,
// Maintenance, and X for dying.
func TestNext(t *testing.T) {
	for words, want := range map[string]string{
		"L o o":     "turn 1",
		"L o o S":   "turn 3",
		"L TD o":    "turn 1",
		"L TNB o":   "turn 1: waiting for machine 1 to catch up",
		"L TN o":    "turn 2",
		"L N N":     "hand over to m1",
		"o LN N":    "turn 0",
		"LT o o":    "hand over to m1",
		"TN LN N":   "nobody: ",
		"N LN N":    "finish",
		"N LN ND":   "finish",
		"L":         "turn 0",
		"L NS":      "turn 0",
		"L D o":     "nobody: waiting for machine 1, which is down",
		"L o D":     "nobody: waiting for machine 2, which is down; without it, restarting machine 1 would cost quorum",
		"L o B":     "turn 2",
		"L o M":     "nobody: waiting for machine 2, which is in maintenance",
		"L D o o o": "turn 2",
		"L D N N N": "nobody: waiting for machine 1, which is down",
		"L T D":     "hold 1: waiting for machine 2, which is down",
		"L TF o":    "nobody: stopped, since machine 1 went back to 1.0.0: crash",
		"L TNBF o":  "nobody: stopped, since machine 1 went back",
		"LN NF N":   "nobody: stopped, since machine 1 went back",
		"LN N N XS": "nobody: waiting for machine 3 to leave",
		"L o":       "nobody: waiting for an odd number of voters",
	} {
		if got := next(cluster(words)).String(); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q; want %q", words, got, want)
		}
	}
}

func TestWithoutAnOrderAControllerOnlyMovesForward(t *testing.T) {
	v := cluster("L N o")
	v.Cluster.Upgrade = domain.Upgrade{}
	if got := next(v); got != (step{}) {
		t.Errorf("one that is ahead: %v", got)
	}
	v.Cluster.Version = newVersion
	if got := next(v); got.progress.Turn != "2" {
		t.Errorf("one that is behind: %v", got)
	}
}

func TestATrialKeepsItsTurnWhenTheUpgradeIsCalledOff(t *testing.T) {
	for _, words := range []string{"L T o", "L T N", "LT"} {
		v := cluster(words)
		v.Cluster.Upgrade.Version = oldVersion
		holder := v.Cluster.Upgrade.Turn
		if got := next(v); got.progress.Turn == holder {
			t.Errorf("%s, before the trial began: %v", words, got)
		}
		for answer, want := range map[string]string{newVersion: "to end its trial of " + newVersion, "": "to catch up"} {
			v.holderRuns = answer
			if got := next(v); got.progress.Turn != holder || !strings.HasSuffix(got.progress.Note, want) {
				t.Errorf("%s, answering as %q: %v", words, answer, got)
			}
		}
	}
}

func TestNoStepCostsQuorumOrOutrunsAMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`oN?(|||D|B)(|||S)(|||||M|X|F)`), 0, 6).Draw(t, "followers")
		words = append(words, rapid.SampledFrom([]string{"L", "LN"}).Draw(t, "leader"))
		if holder := rapid.IntRange(-3, len(words)-1).Draw(t, "turn"); holder >= 0 {
			words[holder] += "T"
		}
		v := cluster(strings.Join(words, " "))
		s := next(v)
		for _, machine := range v.Machines {
			if s.finish && machine.Agent.Version != newVersion {
				t.Fatalf("it finishes without machine %s", machine.Key.ID)
			}
		}
		was, had := v.ByID(v.Cluster.Upgrade.Turn)
		v.Cluster.Upgrade.UpgradeProgress = s.progress
		for _, machine := range v.Machines {
			if _, due := v.Cluster.UpgradeDue(domain.Model{UUID: "c"}, machine.Machine); !due {
				continue
			}
			voters, left := v.Membership.Voters(), 0
			for _, voter := range voters {
				if voter != machine.Member() && v.healthy[voter] {
					left++
				}
			}
			if v.Membership.Votes(machine.Member()) && len(voters) > 1 && (2*left <= len(voters) || machine.Member() == v.leader) {
				t.Fatalf("machine %s restarts, and leaves %d of %d voters", machine.Key.ID, left, len(voters))
			}
			if had && was.Key != machine.Key && was.WantsRole() && (was.Agent.Version != newVersion || !v.healthy[was.Member()]) {
				t.Fatalf("machine %s restarts before machine %s is back", machine.Key.ID, was.Key.ID)
			}
		}
	})
}

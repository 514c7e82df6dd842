package peergrouper

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// world is a cluster that takes each step at once.
type world struct{ View }

var conditions = map[string]domain.Health{
	"up":      {Reachable: true, CaughtUp: true},
	"behind":  {Reachable: true, Lag: 5000},
	"suspect": {Silence: time.Second},
	"down":    {Silence: time.Minute},
}

// newWorld reads one controller from each line, such as "voter down zone-b
// leaving". The first leads.
func newWorld(lines ...string) *world {
	w := &world{View{Leader: "m0", Health: map[domain.MemberID]domain.Health{}}}
	w.Cluster.Config = config.Values{"ha-replace-after": "never"}
	for i, line := range lines {
		words := strings.Fields(line)
		member := domain.MemberID(fmt.Sprint("m", i))
		machine := domain.Controller{Machine: domain.Machine{
			Key: domain.MachineKey{ID: domain.MachineID(fmt.Sprint(i))}, Life: domain.Alive,
			Controller: &domain.Role{Member: member, PeerAddress: netip.AddrFrom4([4]byte{127, 0, 0, byte(i + 1)})},
		}}
		w.Health[member] = conditions["up"]
		for _, word := range words {
			if health, isCondition := conditions[word]; isCondition {
				w.Health[member] = health
			}
			if zone, isZone := strings.CutPrefix(word, "zone-"); isZone {
				machine.Attempt.Instance.Hardware = plugins.Hardware{Zone: zone}
			}
		}
		if slices.Contains(words, "leaving") {
			machine.Life = domain.Dying
		}
		if slices.Contains(words, "resting") {
			machine.Controller.Maintenance = &domain.Maintenance{Left: time.Hour}
		}
		if words[0] != "outside" {
			w.Membership.Members = append(w.Membership.Members, domain.Member{ID: member, Voter: words[0] == "voter"})
		}
		w.Machines = append(w.Machines, machine)
	}
	return w
}

func (w *world) take(step Step) {
	at := slices.IndexFunc(w.Membership.Members, func(m domain.Member) bool { return m.ID == step.Member })
	switch step.Action {
	case AddLearner:
		w.Membership.Members = append(w.Membership.Members, domain.Member{ID: step.Member})
	case Promote, Demote:
		w.Membership.Members[at].Voter = step.Action == Promote
	case DropOrphan:
		w.Membership.Members = slices.Delete(w.Membership.Members, at, at+1)
	case HandOver:
		w.Leader = step.Member
	case ClearMaintenance:
		machine, _ := w.ByID(step.Machine)
		machine.Controller.Maintenance.Clear = true
	}
}

func (w *world) resting(member domain.MemberID) bool {
	machine, _ := w.ByMember(member)
	return machine.InMaintenance()
}

// outlastsMaintenance reports whether a majority is left once all that may go down have.
func (w *world) outlastsMaintenance() bool {
	return 2*w.countVoters(func(m domain.MemberID) bool { return w.reachable(m) && !w.resting(m) }) > len(w.Membership.Voters())
}

func (w *world) countVoters(match func(domain.MemberID) bool) int {
	return len(slices.DeleteFunc(w.Membership.Voters(), func(m domain.MemberID) bool { return !match(m) }))
}

func (w *world) reachable(member domain.MemberID) bool { return w.Health[member].Reachable }

func (w *world) wanted(member domain.MemberID) bool {
	machine, found := w.ByMember(member)
	return found && machine.WantsRole()
}

func (w *world) hasMajority() bool { return 2*w.countVoters(w.reachable) > len(w.Membership.Voters()) }

// standbys returns the wanted members that could take a vote now.
func (w *world) standbys() []domain.MemberID {
	var standbys []domain.MemberID
	for _, member := range w.Membership.Members {
		if !member.Voter && w.wanted(member.ID) && w.Health[member.ID].CaughtUp {
			standbys = append(standbys, member.ID)
		}
	}
	return standbys
}

func TestStepsComeInASafeOrder(t *testing.T) {
	for name, test := range map[string]struct {
		cluster []string
		want    string
	}{
		"members join without a vote": {
			[]string{"voter", "outside", "outside"}, "add learner m1, add learner m2, promote m1, promote m2"},
		"one learner waits for a second": {[]string{"voter", "learner", "learner behind"}, ""},
		"a removal leaves a standby":     {[]string{"voter", "voter", "voter leaving"}, "demote m2, demote m1"},
		"a standby takes a leaver's vote": {
			[]string{"voter", "voter", "voter leaving", "learner"}, "promote m3, demote m2"},
		"a dead voter keeps its vote without a standby": {[]string{"voter", "voter", "voter down"}, ""},
		"a dead voter goes before its standby is promoted": {
			[]string{"voter", "voter", "voter down", "learner"}, "demote m2, promote m3"},
		"a brief silence moves no vote": {[]string{"voter", "voter", "voter suspect", "learner"}, ""},
		"one standby takes one of two dead votes": {
			[]string{"voter", "voter", "voter", "voter down", "voter down", "learner"}, "demote m4, promote m5"},
		"a removal demotes the dead voter first": {
			[]string{"voter", "voter down", "voter leaving"}, "demote m1, demote m2"},
		"with seven voters, a dead one makes room so that another can leave": {
			[]string{"voter", "voter", "voter", "voter down", "voter down", "voter down", "learner", "voter leaving"},
			"demote m3, demote m5, promote m6, demote m7"},
		"a removal waits to see whether a voter is dead": {[]string{"voter", "voter suspect", "voter leaving"}, ""},
		"a leader hands over before it is demoted": {
			[]string{"voter leaving", "voter", "voter"}, "demote m2, hand over m1, demote m0"},
		"the only voter promotes its heir":              {[]string{"voter leaving", "learner"}, "promote m1, hand over m1, demote m0"},
		"the only voter stays while its heir is behind": {[]string{"voter leaving", "learner behind"}, ""},
		"a leader in maintenance hands over before it may go down": {
			[]string{"voter resting", "voter behind", "voter"}, "hand over m2"},
		"a voter in maintenance keeps its vote without a standby": {
			[]string{"voter resting", "voter", "voter"}, "hand over m1, clear for maintenance 0"},
		"a standby takes the vote of one in maintenance": {
			[]string{"voter", "voter", "voter resting", "learner"}, "promote m3, demote m2, clear for maintenance 2"},
		"one in maintenance may not go down while another is": {[]string{"voter", "voter down", "voter resting"}, ""},
		"a removal demotes the one in maintenance first": {
			[]string{"voter", "voter leaving", "voter resting"}, "demote m2, demote m1, clear for maintenance 2"},
		"a removal waits rather than depend on those in maintenance": {
			[]string{"voter", "voter leaving", "voter leaving", "voter resting", "voter resting"}, "clear for maintenance 3, clear for maintenance 4"},
		"those in maintenance get no votes that the majority would need": {
			[]string{"voter", "learner resting", "learner resting"}, "clear for maintenance 1, clear for maintenance 2"},
		"votes spread over zones": {
			[]string{"voter zone-a", "voter zone-a", "voter zone-b", "learner zone-c"}, "promote m3, demote m1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(test.cluster...)
			var steps []string
			for step := Next(w.View); step.Action != Wait && len(steps) < 20; step = Next(w.View) {
				steps = append(steps, fmt.Sprintf("%s %s%s", step.Action, step.Member, step.Machine))
				w.take(step)
			}
			if got := strings.Join(steps, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

// drawWorld returns any cluster that has a leader, however it got that way.
func drawWorld(t *rapid.T, healths ...string) *world {
	pick := func(words ...string) string { return rapid.SampledFrom(words).Draw(t, "word") + " " }
	var lines []string
	voters := 0
	for i := range rapid.IntRange(1, 9).Draw(t, "machines") {
		line := pick("voter", "voter", "learner", "outside") + pick(healths...)
		if i == 0 {
			line = "voter up "
		}
		if strings.HasPrefix(line, "voter") {
			if voters++; voters > domain.MaxVoters {
				continue
			}
		}
		lines = append(lines, line+pick("zone-a", "zone-b", "zone-c")+pick("", "", "", "leaving"))
	}
	return newWorld(lines...)
}

// checkStep takes a step, and fails if it breaks a rule about votes.
func checkStep(t *rapid.T, w *world, step Step) {
	hadMajority, outlasted, voters := w.hasMajority(), w.outlastsMaintenance(), len(w.Membership.Voters())
	switch member := step.Member; step.Action {
	case Wait:
		return
	case AddLearner:
		if w.Membership.Has(member) || !w.wanted(member) {
			t.Fatalf("added %s, which is a member or is not wanted", member)
		}
	case Promote:
		if !slices.Contains(w.standbys(), member) {
			t.Fatalf("promoted %s, which is not a wanted, caught-up learner", member)
		}
	case HandOver:
		if !w.Membership.Votes(member) || !w.Health[member].CaughtUp || !w.wanted(member) || w.resting(member) {
			t.Fatalf("handed over to %s, which cannot lead for good", member)
		}
	case ClearMaintenance:
		if machine, _ := w.ByID(step.Machine); machine.Member() == w.Leader || w.Membership.Votes(machine.Member()) && !outlasted {
			t.Fatalf("machine %s is cleared to go down, though it leads or is needed", step.Machine)
		}
	case Demote:
		shrinking := w.countVoters(w.wanted) < voters || voters%2 == 0
		switch {
		case member == w.Leader:
			t.Fatalf("the leader demoted itself")
		case w.wanted(member) && !w.reachable(member) && len(w.standbys()) == 0 && !shrinking:
			t.Fatalf("unreachable %s lost its vote with no standby and no removal", member)
		}
	default:
		t.Fatalf("unexpected step %+v", step)
	}
	if step.Reason == "" {
		t.Fatalf("%+v gives no reason", step)
	}
	w.take(step)
	if !hadMajority || !w.hasMajority() {
		t.Fatalf("%+v was taken without a reachable majority, or cost it", step)
	}
	if outlasted && !w.outlastsMaintenance() {
		t.Fatalf("%+v makes the majority depend on a member in maintenance", step)
	}
	if len(w.Membership.Voters()) > domain.MaxVoters {
		t.Fatalf("%+v makes more than %d voters", step, domain.MaxVoters)
	}
}

func settle(t *rapid.T, w *world) Step {
	for range 40 {
		step := Next(w.View)
		if step.Action == Wait {
			return step
		}
		checkStep(t, w, step)
	}
	t.Fatalf("the steps never end")
	return Step{}
}

// clustersPerCheck multiplies rapid's hundred checks.
const clustersPerCheck = 10

func TestNoStepCostsAMajorityWhileMembersComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range clustersPerCheck {
			healths := []string{"up", "up", "up", "behind", "suspect", "down", "up resting", "down resting"}
			w := drawWorld(t, healths...)
			for range 12 {
				checkStep(t, w, Next(w.View))
				machine := &w.Machines[rapid.IntRange(0, len(w.Machines)-1).Draw(t, "machine")]
				switch event := rapid.IntRange(0, 9).Draw(t, "event"); {
				case event == 0:
					machine.Life = domain.Dying
				case event == 9 && machine.InMaintenance():
					machine.Controller.Maintenance = nil
				case event == 9:
					machine.Controller.Maintenance = &domain.Maintenance{Left: time.Hour}
				case event < 4 && machine.Member() != w.Leader:
					w.Health[machine.Member()] = conditions[strings.Fields(rapid.SampledFrom(healths).Draw(t, "health"))[0]]
				}
			}
		}
	})
}

func TestVotesRestAtAnOddNumberOfWantedMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range clustersPerCheck {
			w := drawWorld(t, "up", "up", "down")
			hasHeir := slices.ContainsFunc(w.Machines, func(m domain.Controller) bool { return m.WantsRole() && w.reachable(m.Member()) })
			hadMajority := w.hasMajority()
			last := settle(t, w)
			if !hadMajority || !hasHeir {
				if last.Reason == "" {
					t.Fatalf("it is stuck, and does not say why")
				}
				continue
			}
			voters := len(w.Membership.Voters())
			switch {
			case voters%2 == 0:
				t.Fatalf("it rests at %d voters: %s", voters, last.Reason)
			case w.countVoters(w.wanted) < voters:
				t.Fatalf("a leaving member keeps its vote: %s", last.Reason)
			case w.countVoters(w.reachable) < voters && len(w.standbys()) > 0:
				t.Fatalf("a dead member votes beside a healthy standby")
			}
		}
	})
}

func TestAHealthyClusterUsesEveryVoteAndZoneItCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range clustersPerCheck {
			w := drawWorld(t, "up")
			if len(w.Wanted()) == 0 {
				continue
			}
			settle(t, w)
			if got, want := len(w.Membership.Voters()), domain.VotersFor(len(w.Wanted())); got != want {
				t.Fatalf("%d voters, want %d", got, want)
			}
			inZone := map[string]int{}
			for _, machine := range w.Wanted() {
				if w.Membership.Votes(machine.Member()) {
					inZone[machine.Attempt.Zone()]++
				}
			}
			for _, member := range w.standbys() {
				standby, _ := w.ByMember(member)
				for zone, votes := range inZone {
					if votes > inZone[standby.Attempt.Zone()]+1 {
						t.Fatalf("zone %s has %d votes, while %s stands by in an emptier one", zone, votes, member)
					}
				}
			}
		}
	})
}

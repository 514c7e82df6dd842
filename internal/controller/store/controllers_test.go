package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func idList(ids ...domain.MachineID) []domain.MachineID { return ids }

func TestEnableHACountsRecordsNotRunningMachines(t *testing.T) {
	f := newFixture(t)
	if first := must(f, EnableHA{}); len(first.Added) != 2 {
		t.Fatalf("added %d machines, want 2", len(first.Added))
	}
	claim := f.acquire("1", "node-1")
	must(f, Progress{domain.Event{Kind: domain.EventFailed, Machine: keyOf("1"), Claim: claim, Failure: &domain.Failure{}, Final: true}})
	for _, count := range []int{0, 3} {
		if again := must(f, EnableHA{Count: count}); len(again.Added) != 0 || !slices.Equal(again.Maintained, idList("0", "1", "2")) {
			t.Fatalf("-n %d again gave %+v", count, again)
		}
	}
	refused(f, EnableHA{Count: 1}, "remove-machine")
	for _, count := range []int{-1, 4, 9} {
		refused(f, EnableHA{Count: count}, "must be odd")
	}
}

func TestNewControllersInheritConstraintsAndBothSpaces(t *testing.T) {
	f := newFixture(t)
	must(f, SetControllerConfig{ConfigChange{Set: config.Values{"juju-ha-space": "ha", "juju-mgmt-space": "mgmt"}}})
	must(f, EnableHA{Constraints: parseConstraints(f, "cores=2"), Placements: parsePlacements(f, "big.maas")})
	for id, want := range map[domain.MachineID]string{"1": "spaces=ha,mgmt", "2": "cores=2 mem=4096M tags=juju spaces=ha,mgmt"} {
		if got := f.machine(id).Constraints.String(); got != want {
			t.Errorf("machine %s: got %q, want %q", id, got, want)
		}
	}

	f.acquire("1", "big")
	if again := must(f, EnableHA{Constraints: parseConstraints(f, "tags=other")}); !slices.Equal(again.Reconstrained, idList("2")) {
		t.Errorf("new constraints went to %v, want only the machine with no instance", again.Reconstrained)
	}
	refused(f, EnableHA{Count: 5, Constraints: parseConstraints(f, "spaces=^ha")}, "juju-ha-space")
}

func TestANamedHostOutranksConstraintsFromFormat2(t *testing.T) {
	for format, want := range map[int]string{1: "tags=ha image-id=gold", 2: "image-id=gold"} {
		f := newFixture(t)
		f.pretendFormat(format)
		command := EnableHA{Constraints: parseConstraints(f, "tags=ha image-id=gold"), Placements: parsePlacements(f, "big.maas,system-id=4y3hbp")}
		must(f, command)
		if again := must(f, command); len(again.Reconstrained) > 0 {
			t.Errorf("format %d: repeating the command changed %v", format, again.Reconstrained)
		}
		for _, id := range idList("1", "2") {
			if got := f.machine(id).Constraints.String(); got != want {
				t.Errorf("format %d, machine %s: got %q, want %q", format, id, got, want)
			}
		}
	}
}

func TestLongModelNamesNeedFormat2(t *testing.T) {
	f := newFixture(t)
	command := AddModel{UUID: "long", Name: strings.Repeat("a", 64)}
	f.pretendFormat(1)
	refused(f, command, "up to 63")
	f.pretendFormat(2)
	must(f, command)
}

func TestRepeatingEnableHAWithPlacementsChangesNothing(t *testing.T) {
	for _, to := range []string{"1,2", "zone=b,zone=b", "x.maas,1"} {
		f := newFixture(t)
		must(f, AddMachines{Model: fixtureModel, Count: 2})
		must(f, EnableHA{Placements: parsePlacements(f, to)})
		before := f.everything()
		must(f, EnableHA{Placements: parsePlacements(f, to)})
		if f.everything() != before {
			t.Errorf("--to %s again changed the machines", to)
		}
	}
}

func TestEnableHAWithOneBadPlacementChangesNothing(t *testing.T) {
	f := newFixture(t)
	must(f, addOne)
	for to, cause := range map[string]string{
		"1,7": "machine 7 not found", "1,lxd:0": "container", "1,zone=a,zone=b": "left over",
	} {
		refused(f, EnableHA{Placements: parsePlacements(f, to)}, cause)
	}
}

func TestTheLastHealthyControllerCannotBeRemoved(t *testing.T) {
	f := newFixture(t)
	must(f, EnableHA{})
	remove := RemoveMachines{Model: fixtureModel, IDs: idList("0"), Force: true}
	refused(f, remove, "last healthy controller")

	f.enlist("1")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1"})
	refused(f, RemoveMachines{Model: fixtureModel, IDs: idList("0", "1")}, "last healthy controller")
	remove.Unreachable = []domain.MemberID{"m1"}
	refused(f, remove, "last healthy controller")
	remove.Unreachable = nil
	must(f, remove)
}

func TestAControllerDiesOnlyAfterRaftHasDroppedIt(t *testing.T) {
	f := newFixture(t)
	must(f, EnableHA{})
	claim := f.enlist("1")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1"})
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("1"), Force: true})

	refused(f, MarkDead{Claim: claim}, "still a controller")
	refused(f, ReapController{Machine: keyOf("1")}, "not a departed controller")
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1")}})
	refused(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: keyOf("1"), Claim: claim}}, "moved on")

	f.configure(domain.Member{ID: "m0", Voter: true})
	must(f, ReapController{Machine: keyOf("1")})
	if machine := f.machine("1"); machine.Life != domain.Dead || machine.Controller != nil {
		t.Fatalf("got %+v, want it dead with no role", machine)
	}
	claim = f.acquire("2", "node-2")
	must(f, ReportStarted{Claim: claim})
	refused(f, Enlist{Claim: claim, Member: "m1"}, "used before")
}

func TestAJoinerInSeveralSpacesGetsAPeerAddressOnlyOnceOneIsChosen(t *testing.T) {
	f := newFixture(t)
	must(f, EnableHA{})
	f.enlist("1")
	if address := f.machine("1").Controller.PeerAddress; address.IsValid() {
		t.Fatalf("it was given %s", address)
	}
	must(f, SetControllerConfig{ConfigChange{Set: config.Values{"juju-ha-space": "ha"}}})
	for _, id := range idList("0", "1") {
		if got := f.machine(id).Controller.PeerAddress.String(); got != "127.0.2.1" {
			t.Errorf("machine %s: got %s, want its address in the space", id, got)
		}
	}
}

func TestAStartedMachineIsReleasedOnlyByRemoval(t *testing.T) {
	f := newFixture(t)
	for _, kind := range []domain.EventKind{domain.EventFailed, domain.EventAbandoned, domain.EventMissed, domain.EventReleased, domain.EventRemoved} {
		refused(f, Progress{domain.Event{Kind: kind, Machine: keyOf("0"), Claim: "claim-0", Failure: &domain.Failure{}}}, "moved on")
	}
	if retries := must(f, RetryProvisioning{Model: fixtureModel, IDs: idList("0")}); retries[0].Refusal == "" {
		t.Error("a started machine was retried")
	}
}

func TestANodeIsNotReusedWhileAReleaseOfItIsInDoubt(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 2})
	old := domain.Event{Machine: keyOf("1"), Claim: f.acquire("1", "node"), Failure: &domain.Failure{}, Doubt: domain.Doubt{Release: true}}
	reuse := Progress{domain.Event{Kind: domain.EventClaimed, Machine: keyOf("2"), Claim: "new", Candidate: plugins.Candidate{ID: "node"}}}
	for _, old.Kind = range []domain.EventKind{domain.EventFailed, domain.EventReleased, domain.EventSettled} {
		refused(f, reuse, "another attempt")
		must(f, Progress{old})
	}
	must(f, reuse)
}

func TestAJoinTokenIsGoodForOneKeyAndOneAttempt(t *testing.T) {
	f := newFixture(t)
	must(f, addOne)
	claim := f.acquire("1", "node")
	must(f, Join{Claim: claim, KeyDigest: "first"})
	must(f, Join{Claim: claim, KeyDigest: "first"})
	refused(f, Join{Claim: claim, KeyDigest: "second"}, "has been used")
	must(f, RetryProvisioning{Model: fixtureModel, IDs: idList("1"), Constraints: parseConstraints(f, "cores=2")})
	refused(f, Join{Claim: claim, KeyDigest: "first"}, "moved on")
	refused(f, ReportStarted{Claim: claim}, "moved on")
}

func TestAFailureCannotReleaseAnInstanceThatIsToBeKept(t *testing.T) {
	f := newFixture(t)
	must(f, addOne)
	claim := f.acquire("1", "node")
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("1"), KeepInstance: true})
	refused(f, Progress{domain.Event{Kind: domain.EventFailed, Machine: keyOf("1"), Claim: claim, Failure: &domain.Failure{}}}, "moved on")
}

func TestDestroyEndsTheHoldsOfARestore(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 3})
	must(f, RemoveMachines{Model: fixtureModel, IDs: idList("2", "3"), Force: true})
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("3")}})
	restored := must(f, StartGeneration{Generation: 2, Member: "new", Restoration: &Restoration{
		Attempt: domain.Attempt{Claim: "founder", Instance: nodeNamed("founder")},
	}})
	must(f, Destroy{})
	if len(restored.Held) != 3 {
		t.Fatalf("the restore held %v", restored.Held)
	}
	for _, key := range restored.Held {
		if machine := f.machine(key.ID); machine.Held || machine.Life == domain.Alive {
			t.Errorf("machine %s is left as %+v", key.ID, machine)
		}
	}
}

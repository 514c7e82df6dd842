package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (f *fixture) addPlainMachine() domain.MachineID {
	f.Helper()
	return must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0]
}

func (f *fixture) startOnNode(node string) domain.MachineID {
	f.Helper()
	id := f.addPlainMachine()
	must(f, ReportStarted{Claim: f.acquire(id, node)})
	return id
}

// failOnNode has a new machine fail on a node and release it, and returns the machine's obstacle.
func (f *fixture) failOnNode(node string, kind domain.FailureKind) string {
	f.Helper()
	id := f.addPlainMachine()
	event := domain.Event{Kind: domain.EventFailed, Machine: keyOf(id), Claim: f.acquire(id, node), Failure: &domain.Failure{Kind: kind, Message: "no disk"}}
	must(f, Progress{event})
	event.Kind, event.Failure = domain.EventReleased, nil
	must(f, Progress{event})
	return f.machine(id).Obstacle.Message
}

func (f *fixture) wantQuarantined(want string) {
	f.Helper()
	if got := fmt.Sprint(read(f, func(r Reader) ([]domain.NodeName, error) { return r.Quarantined("cloud") })); got != want {
		f.Fatalf("quarantined: got %s; want %s", got, want)
	}
}

func TestNodeThatFailsTwiceIsQuarantinedWithinTheLimit(t *testing.T) {
	f := newFixture(t)
	f.failOnNode("bad", domain.DeployFailed)
	f.failOnNode("bad", domain.DeployFailed)
	f.wantQuarantined("[]")
	f.startOnNode("good")
	f.wantQuarantined("[bad]")
	claim := domain.Event{Kind: domain.EventClaimed, Machine: keyOf(f.addPlainMachine()), Claim: "late", Candidate: plugins.Candidate{ID: "bad"}}
	refused(f, Progress{claim}, "muster unquarantine bad")
	refused(f, AdoptInstance{Model: fixtureModel, Instance: "bad", Claim: "adoption"}, "muster unquarantine bad")

	f.failOnNode("worse", domain.DeployFailed)
	if said := f.failOnNode("worse", domain.DeployFailed); !strings.Contains(said, "worse is not quarantined") {
		t.Errorf("past the limit, the machine says %q", said)
	}
	offered := NoteNodes{Cloud: "cloud"}
	for i := range 16 {
		offered.Nodes = append(offered.Nodes, domain.NodeName{ID: plugins.InstanceID(fmt.Sprint("free-", i))})
	}
	must(f, offered)
	if said := f.failOnNode("worse", domain.DeployFailed); !strings.Contains(said, "worse is quarantined") {
		t.Errorf("with 20 nodes, the machine says %q", said)
	}
	f.wantQuarantined("[bad worse]")
}

func TestRefusedRequestBlamesNoNode(t *testing.T) {
	f := newFixture(t)
	f.startOnNode("good")
	f.failOnNode("sound", domain.FailureKind(plugins.Invalid))
	f.failOnNode("sound", domain.FailureKind(plugins.Invalid))
	f.wantQuarantined("[]")
}

func TestOnlyTheReleaseOfADownNodeQuarantinesIt(t *testing.T) {
	f := newFixture(t)
	remove := func(id domain.MachineID, keep bool) {
		must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{id}, Down: []domain.MachineID{id}, KeepInstance: keep})
	}
	remove(f.startOnNode("kept"), true)

	lost := f.startOnNode("lost")
	must(f, RecordInstanceStates{Sightings: []domain.ObservedInstance{{Claim: f.machine(lost).Claim}}})
	remove(lost, false)

	event := domain.Event{Machine: keyOf(f.addPlainMachine()), Claim: "composed", Candidate: plugins.Candidate{ID: "vm-host", Create: true}, Instance: nodeNamed("vm")}
	for _, event.Kind = range []domain.EventKind{domain.EventClaimed, domain.EventAcquired} {
		must(f, Progress{event})
	}
	must(f, ReportStarted{Claim: event.Claim})
	remove(event.Machine.ID, false)
	f.wantQuarantined("[]")

	remove(f.startOnNode("dead"), false)
	f.wantQuarantined("[dead]")
}

func TestLockedContainerGuardsItsHost(t *testing.T) {
	f := newFixture(t)
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	host := f.startOnNode("host")
	container := must(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:"+string(host))[0]}).IDs
	must(f, LockMachines{Model: fixtureModel, IDs: container})
	refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{host}, Force: true}, "muster unlock-machine -m controller 1/lxd/0")
	refused(f, Destroy{Force: true}, "machine 1/lxd/0 is locked")

	must(f, LockMachines{Model: fixtureModel, IDs: container, Unlock: true})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{host}, Force: true})
	refused(f, LockMachines{Model: fixtureModel, IDs: container}, "too late")
}

func TestACancelledReplacementIsNotReleasedIfItIsLocked(t *testing.T) {
	f := newFixture(t)
	must(f, EnableHA{Count: 3})
	f.enlist("1")
	f.enlist("2")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1", Voter: true}, domain.Member{ID: "m2", Voter: true})
	replacement := must(f, OrderReplacement{For: "2"})
	must(f, LockMachines{Model: fixtureModel, IDs: []domain.MachineID{replacement}})
	must(f, SettleReplacement{Replacement: replacement})
	must(f, ReapController{Machine: keyOf(replacement)})
	f.wantLives(map[domain.MachineID]domain.Life{replacement: domain.Alive})
}

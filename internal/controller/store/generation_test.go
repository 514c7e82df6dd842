package store

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/plugins"
)

// boot takes a machine as far as waiting for its agent.
func (f *fixture) boot(id domain.MachineID) plugins.Claim {
	f.Helper()
	claim := f.acquire(id, "node-"+string(id))
	must(f, Progress{domain.Event{Kind: domain.EventStarted, Machine: keyOf(id), Claim: claim}})
	return claim
}

func TestARecoveryAllowsForWhatItsLogMissed(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 3})
	claim := f.boot("1")
	f.boot("2")
	done := must(f, StartGeneration{Generation: 2, Member: "fresh", Recovery: &Recovery{Claim: "claim-0", Skip: 5}})
	if !slices.Equal(done.Held, []domain.MachineKey{keyOf("1"), keyOf("2"), keyOf("3")}) {
		t.Fatalf("held %v", done.Held)
	}
	if added := must(f, AddMachines{Model: fixtureModel, Count: 1}); added.IDs[0] != "9" {
		t.Errorf("the next machine is %s", added.IDs[0])
	}
	if must(f, ReportStarted{Claim: claim}); f.machine("1").Held {
		t.Error("it is held though its agent has reported")
	}

	retries := must(f, RetryProvisioning{Model: fixtureModel, All: true})
	if retries[0].ID != "2" || !strings.Contains(retries[0].Refusal, "name it") || !f.machine("2").Held {
		t.Errorf("retrying all gave %+v", retries)
	}
	if must(f, RetryProvisioning{Model: fixtureModel, IDs: []domain.MachineID{"2"}}); f.machine("2").Held {
		t.Error("it is held though it was named")
	}
}

func TestACorrectedAddressStandsUntilTheCloudShowsAnother(t *testing.T) {
	f := newFixture(t)
	at := func(address string) []plugins.Interface {
		return []plugins.Interface{{Addresses: []netip.Addr{netip.MustParseAddr(address)}}}
	}
	old := nodeNamed("node-0")
	must(f, StartGeneration{Generation: 2, Member: "fresh", Recovery: &Recovery{
		Claim: "claim-0", Interfaces: at("127.0.9.1"), Misreported: domain.Addresses(old, ""),
	}})
	for _, step := range []struct {
		shown []plugins.Interface
		want  string
	}{{old.Interfaces, "127.0.9.1"}, {at("127.0.9.2"), "127.0.9.2"}, {old.Interfaces, "127.0.1.1"}} {
		must(f, RecordInstanceStates{Sightings: []domain.ObservedInstance{{Claim: "claim-0", Instance: &plugins.Instance{ID: old.ID, Interfaces: step.shown}}}})
		if got := f.machine("0").Controller.PeerAddress.String(); got != step.want {
			t.Fatalf("with the cloud showing %v, it is at %s; want %s", step.shown, got, step.want)
		}
	}
}

func TestAFlappingControllerLeavesOneSpareAtMost(t *testing.T) {
	f := newFixture(t)
	first := must(f, OrderReplacement{For: "0"})
	must(f, ReportStarted{Claim: f.boot(first)})
	cancel := func() {
		t.Helper()
		must(f, SettleReplacement{Replacement: first})
		refused(f, OrderReplacement{For: "0"}, "has yet to leave")
		must(f, ReapController{Machine: keyOf(first)})
	}
	cancel()
	if again := must(f, OrderReplacement{For: "0"}); again != first || f.machine(first).Controller.Replaces != "0" {
		t.Fatalf("machine %s was ordered, while %s stood idle", again, first)
	}
	cancel()
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	must(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:"+string(first))[0]})
	if next := must(f, OrderReplacement{For: "0"}); next == first {
		t.Errorf("machine %s was taken, though it has been put to use", first)
	}
}

func TestItIsTooLateToKeepAnInstanceOnceItsReleaseIsCommitted(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	claim, ids := f.boot("1"), []domain.MachineID{"1"}
	must(f, RemoveMachines{Model: fixtureModel, IDs: ids})
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1")}})
	must(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: keyOf("1"), Claim: claim}})
	refused(f, RemoveMachines{Model: fixtureModel, IDs: ids, KeepInstance: true}, "too late")

	// This one had nothing to keep, until an instance turned up under its abandoned claim.
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	event := domain.Event{Kind: domain.EventClaimed, Machine: keyOf("2"), Claim: "late", Instance: nodeNamed("node-2"), Doubt: domain.Doubt{Acquire: true}}
	keep := RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"2"}, KeepInstance: true}
	must(f, Progress{event})
	must(f, keep)
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("2")}})
	for _, event.Kind = range []domain.EventKind{domain.EventAbandoned, domain.EventFound} {
		must(f, Progress{event})
	}
	refused(f, keep, "too late")
}

func TestOnlyAManualCloudHasNoSpares(t *testing.T) {
	for cloudType, want := range map[string]bool{"maas": true, manualcloud.Type: false} {
		f := emptyFixture(t)
		must(f, Initialise{Seed: domain.Seed{
			Cluster: domain.Cluster{UUID: "cluster"}, Model: domain.Model{UUID: fixtureModel},
			Cloud: domain.Cloud{Name: "cloud", Description: plugins.Description{Type: cloudType}}, Attempt: domain.Attempt{Claim: "claim-0"},
		}})
		cluster := read(f, Reader.Cluster)
		if got := read(f, func(r Reader) (bool, error) { return r.HasSpares(cluster) }); got != want {
			t.Errorf("%s: got %t", cloudType, got)
		}
	}
}

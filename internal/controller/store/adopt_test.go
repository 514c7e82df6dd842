package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (f *fixture) provisioning(id domain.MachineID) domain.Provisioning {
	f.Helper()
	return read(f, func(r Reader) (domain.Provisioning, error) { return r.Provisioning(keyOf(id)) })
}

// adopt has a node marked under a claim, as machine 1.
func (f *fixture) adopt(claim plugins.Claim) {
	f.Helper()
	if key := must(f, AdoptInstance{Model: fixtureModel, Instance: "old", Claim: claim}); key != keyOf("1") {
		f.Fatalf("the node became %v", key)
	}
	must(f, Progress{domain.Event{Kind: domain.EventAcquired, Machine: keyOf("1"), Claim: claim, Instance: nodeNamed("old")}})
}

func (f *fixture) wantTenure(claim plugins.Claim, want plugins.Tenure) {
	f.Helper()
	if got := read(f, func(r Reader) (domain.Attempt, error) { return r.Attempt(claim) }).Tenure; got != want {
		f.Fatalf("the tenure of %s is %q; want %q", claim, got, want)
	}
}

func TestAFailedAdoptionNeverAsksForAnotherNode(t *testing.T) {
	f := newFixture(t)
	f.adopt("first")
	must(f, AdoptInstance{Model: fixtureModel, Instance: "old", Claim: "unused"})
	must(f, Progress{domain.Event{Kind: domain.EventFailed, Machine: keyOf("1"), Claim: "first", Failure: &domain.Failure{Kind: domain.TimedOut}}})
	must(f, RetryProvisioning{Model: fixtureModel, All: true})
	if p := f.provisioning("1"); p.NeedsAttempt() || !p.Machine.Halted || len(p.Attempts) != 1 {
		t.Fatalf("after its failure, the adoption is %+v", p)
	}
	refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}, Release: true}, "does not manage it")
	f.adopt("second")
	must(f, Destroy{})
	f.wantTenure("first", plugins.Adopted)
	f.wantTenure("second", plugins.Adopted)
}

func TestASurrenderStandsUnlessCalledOffInTime(t *testing.T) {
	f := newFixture(t)
	f.adopt("claim")
	plain := RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}}
	release, keep := plain, plain
	release.Release, keep.KeepInstance = true, true
	for _, step := range []struct {
		command RemoveMachines
		want    plugins.Tenure
	}{{plain, plugins.Adopted}, {release, plugins.Surrendered}, {plain, plugins.Surrendered}, {keep, plugins.Adopted}} {
		if removal := must(f, step.command)[0]; removal.KeepInstance != (step.want == plugins.Adopted) || !removal.Started {
			t.Errorf("%+v is described as %+v", step.command, removal)
		}
		f.wantTenure("claim", step.want)
	}
	refused(f, release, "--keep-instance")

	f = newFixture(t)
	f.adopt("claim")
	must(f, release)
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1")}})
	must(f, Progress{domain.Event{Kind: domain.EventAbandoned, Machine: keyOf("1"), Claim: "claim"}})
	refused(f, keep, "too late")
}

func TestTakingBackKeepsTheNumberAndTakesNoOthers(t *testing.T) {
	f := newFixture(t)
	lost := func(node, id string) TakeBack {
		instance := nodeNamed(node)
		instance.State = plugins.StateRunning
		instance.Mark = plugins.Mark{Cluster: "cluster", Claim: plugins.Claim("of-" + node), Model: string(fixtureModel), Machine: id}
		return TakeBack{Cloud: "cloud", Instances: []plugins.Instance{instance}}
	}
	refused(f, lost("other", "0"), "belongs to another record")
	present := lost("other", "5")
	present.Instances[0].Mark.Generation = 1
	refused(f, present, "before a restore")

	must(f, lost("later", "7"))
	refused(f, lost("later", "7"), "has a record")
	f.wantTenure("of-later", plugins.Adopted)
	must(f, ReportStarted{Claim: "of-later", Agent: domain.Agent{Version: "1"}})
	if next := must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0]; next != "8" || f.machine("7").Agent.Version != "1" {
		t.Errorf("the next machine is %s, and machine 7 is %+v", next, f.machine("7"))
	}
}

func TestARestoreCallsOffASurrender(t *testing.T) {
	f := newFixture(t)
	f.adopt("claim")
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}, Release: true})
	must(f, StartGeneration{Generation: 2, Member: "new", Restoration: &Restoration{
		Attempt: domain.Attempt{Claim: "founder", Instance: nodeNamed("founder")},
	}})
	must(f, Destroy{})
	f.wantTenure("claim", plugins.Adopted)
}

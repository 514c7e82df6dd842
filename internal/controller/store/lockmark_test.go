package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (f *fixture) wantLockMark(id domain.MachineID, generation uint64, wanted, pending bool) {
	f.Helper()
	if m := f.machine(id); m.WantsLockMark() != wanted || m.LockMarkPending(generation) != pending {
		f.Fatalf("machine %s has %+v; want wanted=%v pending=%v", id, m.LockMark, wanted, pending)
	}
}

func TestAHostsMarkIsLockedUntilItsLastLockGoes(t *testing.T) {
	f := newFixture(t)
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	host := f.startOnNode("host")
	claim, hosts := f.machine(host).Claim, []domain.MachineID{host}
	container := must(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:"+string(host))[0]}).IDs

	must(f, LockMachines{Model: fixtureModel, IDs: container})
	must(f, RecordLockMark{Claim: claim, Locked: true, Failure: "no answer"})
	f.wantLockMark(host, 1, true, true)
	must(f, RecordLockMark{Claim: claim, Locked: true})
	must(f, LockMachines{Model: fixtureModel, IDs: hosts})
	must(f, LockMachines{Model: fixtureModel, IDs: container, Unlock: true})
	f.wantLockMark(host, 1, true, false)
	// A new generation's records may be older than an unlock.
	f.wantLockMark(host, 2, true, true)

	must(f, LockMachines{Model: fixtureModel, IDs: hosts, Unlock: true})
	// Neither news of the earlier lock nor the lock that is still in the cloud undoes the unlock.
	must(f, RecordLockMark{Claim: claim, Locked: true})
	must(f, NoteLocked{Claim: claim})
	f.wantLockMark(host, 1, false, true)
	must(f, RecordLockMark{Claim: claim})
	f.wantLockMark(host, 1, false, false)
}

func TestLocksThatOnlyTheCloudKnowsAreRecorded(t *testing.T) {
	f := newFixture(t)
	restored, sighted := f.startOnNode("restored"), f.startOnNode("sighted")
	must(f, StartGeneration{Generation: 2, Member: "new", Restoration: &Restoration{
		Skip: 10, Attempt: domain.Attempt{Claim: "founder", Instance: nodeNamed("founder")}, Locked: []plugins.Claim{f.machine(restored).Claim, "newer"},
	}})
	must(f, NoteLocked{Claim: f.machine(sighted).Claim})
	newer := nodeNamed("newer")
	newer.State = plugins.StateRunning
	newer.Mark = domain.WithLock(read(f, Reader.Cluster).Mark(domain.Attempt{Claim: "newer", Machine: keyOf("5")}), true)
	newer.Mark.Generation = 1
	must(f, TakeBack{Cloud: "cloud", Instances: []plugins.Instance{newer}})
	adopted := must(f, AdoptInstance{Model: fixtureModel, Instance: "other", Claim: "adoption", Locked: true}).ID

	for _, id := range []domain.MachineID{restored, sighted, "5", adopted} {
		f.wantLockMark(id, 2, true, true)
		refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{id}, Force: true}, "is locked")
	}
}

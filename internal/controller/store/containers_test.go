package store

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// newHostFixture has machine 1, not yet started, with container 1/lxd/0.
func newHostFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	add := AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd")[0], Constraints: parseConstraints(f, "mem=2G tags=fast")}
	refused(f, add, "has no muster-provider-lxd")
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	if ids := must(f, add).IDs; !slices.Equal(ids, []domain.MachineID{"1", "1/lxd/0"}) {
		t.Fatalf("added %v", ids)
	}
	return f
}

func (f *fixture) startHostAndContainer() (host, container domain.Event) {
	f.Helper()
	host = domain.Event{Machine: keyOf("1"), Claim: f.acquire("1", "host")}
	must(f, ReportStarted{Claim: host.Claim})
	container = domain.Event{Machine: keyOf("1/lxd/0"), Claim: f.acquire("1/lxd/0", "guest")}
	must(f, ReportStarted{Claim: container.Claim})
	return host, container
}

func (f *fixture) wantHost(life domain.Life, containers ...domain.MachineID) {
	f.Helper()
	left := read(f, func(r Reader) ([]domain.MachineID, error) { return r.ContainerIDs(keyOf("1")) })
	if got := f.machine("1").Life; got != life || !slices.Equal(left, containers) {
		f.Fatalf("the host is %s with %v, want %s with %v", got, left, life, containers)
	}
}

func (f *fixture) removeAndReap(command RemoveMachines) {
	f.Helper()
	command.Model = fixtureModel
	var reap ReapMachines
	for _, removal := range must(f, command) {
		reap.Machines = append(reap.Machines, keyOf(removal.ID))
	}
	must(f, reap)
}

func TestContainersNeedAHostThatStays(t *testing.T) {
	t.Parallel()
	f := newHostFixture(t)
	if host, guest := f.machine("1"), f.machine("1/lxd/0"); !host.Constraints.Has("tags") || !slices.Equal(guest.Constraints.Keys(), []string{"mem"}) {
		t.Errorf("the host has constraints %q, and its container %q", host.Constraints, guest.Constraints)
	}
	on := func(to string) AddMachines {
		return AddMachines{Model: fixtureModel, Count: 2, Placement: parsePlacements(f, to)[0]}
	}
	if ids := must(f, on("lxd:1")).IDs; !slices.Equal(ids, []domain.MachineID{"1/lxd/1", "1/lxd/2"}) {
		t.Errorf("added %v", ids)
	}
	refused(f, on("lxd:9"), "machine 9 not found")
	refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1", "1/lxd/0"}}, "it hosts 1/lxd/1, 1/lxd/2")
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}, Force: true})
	refused(f, on("lxd:1"), "being removed")
}

func TestContainersOfAHostThatNeverStartedGoAtOnce(t *testing.T) {
	t.Parallel()
	f := newHostFixture(t)
	f.removeAndReap(RemoveMachines{IDs: []domain.MachineID{"1/lxd/0"}})
	f.wantHost(domain.Alive)
	must(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:1")[0]})
	f.removeAndReap(RemoveMachines{IDs: []domain.MachineID{"1"}, Force: true})
	f.wantHost(domain.Dead)
}

func TestAHostDiesOnlyOnceItsContainersAreSettled(t *testing.T) {
	t.Parallel()
	for keep, steps := range map[bool][]domain.EventKind{false: {domain.EventAbandoned, domain.EventReleased}, true: {domain.EventKept}} {
		f := newHostFixture(t)
		host, event := f.startHostAndContainer()
		f.removeAndReap(RemoveMachines{IDs: []domain.MachineID{"1"}, Force: true, KeepInstance: keep})
		must(f, MarkDead{Claim: host.Claim})
		for _, event.Kind = range append(steps, domain.EventRemoved) {
			f.wantHost(domain.Dying, "1/lxd/0")
			must(f, Progress{event})
		}
		f.wantHost(domain.Dead)
	}
}

func TestGivingUpOnAHost(t *testing.T) {
	t.Parallel()
	giveUp := func(f *fixture, want ...PendingRelease) {
		f.Helper()
		if got := read(f, Reader.PendingReleases); !slices.Equal(got, want) {
			f.Fatalf("the clearances are %v, want %v", got, want)
		}
		must(f, GiveUpContainers{Host: keyOf("1")})
	}
	forced := PendingRelease{Host: keyOf("1"), Forced: true}
	f := newHostFixture(t)
	f.startHostAndContainer()
	giveUp(f)
	f.removeAndReap(RemoveMachines{IDs: []domain.MachineID{"1/lxd/0"}})
	giveUp(f)
	f.machine("1/lxd/0")

	// A host that stays still owes the release.
	f.removeAndReap(RemoveMachines{IDs: []domain.MachineID{"1/lxd/0"}, Force: true})
	giveUp(f, forced)
	left := read(f, func(r Reader) (domain.Provisioning, error) { return r.Provisioning(keyOf("1/lxd/0")) })
	if left.Machine != nil || len(left.Attempts) != 1 {
		t.Fatalf("left %+v, want only the attempt", left)
	}

	must(f, Destroy{})
	giveUp(f, forced)
	f.wantHost(domain.Dead)
}

func TestTheLocalCloudHasNoContainersEvenWithThePlugin(t *testing.T) {
	t.Parallel()
	f := newHostFixture(t)
	// The fixture's cloud has no type, until its plugin is replaced.
	must(f, AddPlugin{Arch: "amd64", Description: plugins.Description{Type: "local"}})
	refused(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:0")[0]}, "no LXD of their own")
}

func TestAKeptContainerThatIsGivenUpLeavesItsDoubtWithItsHost(t *testing.T) {
	f := newHostFixture(t)
	must(f, ReportStarted{Claim: f.boot("1")})
	key := keyOf("1/lxd/0")
	f.claimOnly(key.ID, "sent-twice")
	must(f, Progress{domain.Event{Kind: domain.EventAcquired, Machine: key, Claim: "sent-twice", Instance: nodeNamed("kept"), Doubt: domain.Doubt{Acquire: true}}})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{key.ID}, Force: true, KeepInstance: true})
	must(f, ReapMachines{Machines: []domain.MachineKey{key}})
	must(f, GiveUpContainers{Host: key.Host()})
	if owed := f.attemptsOf(key.ID); len(owed) != 1 || owed[0].Phase != domain.Kept || !owed[0].Doubt.Acquire {
		t.Errorf("the host is left with %+v", owed)
	}
}

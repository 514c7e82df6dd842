package store

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (f *fixture) wantLives(want map[domain.MachineID]domain.Life) {
	f.Helper()
	for id, life := range want {
		same(f, "the life of machine "+string(id), f.machine(id).Life, life)
	}
}

func (f *fixture) wantObstacle(id domain.MachineID, text string) {
	f.Helper()
	if wait := f.machine(id).Obstacle; wait == nil || wait.Kind != domain.HasUnits || !strings.Contains(wait.Message, text) {
		f.Fatalf("machine %s waits for %+v, want %q", id, wait, text)
	}
}

func TestRemovalReleasesOnlyEmptiedMachinesThatWereMadeForTheUnits(t *testing.T) {
	f := newHostFixture(t)
	must(f, f.deployWeb(7, "0,1,lxd,lxd:1"))
	// Machines 3, 4 and 5 were made for web/4, web/5 and web/6. Two of them gain other uses.
	other := f.deployWeb(1, "3")
	other.Application.Name = "other"
	must(f, other)
	must(f, AddMachines{Model: fixtureModel, Count: 1, Placement: parsePlacements(f, "lxd:4")[0]})

	remove := RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"web"}, Confirmed: &[]domain.MachineID{"5"}}
	refused(f, remove, "would now go too")
	going := []domain.MachineID{"1/lxd/1", "2", "2/lxd/0", "5"}
	remove.Confirmed = &going
	same(f, "machines", removedIDs(must(f, remove).Machines), going)
	f.wantLives(map[domain.MachineID]domain.Life{"0": domain.Alive, "1": domain.Alive, "3": domain.Alive, "4": domain.Alive, "5": domain.Dying})

	remove.Confirmed = &[]domain.MachineID{}
	again := must(f, remove)
	same(f, "a repeat changes nothing", again.Units[0].Already && again.Machines[0].Already, true)
	same(f, "machines, since that one was made for another unit", must(f, removeUnits("other/0")).Machines, nil)
	same(f, "machines, once that unit is named too", removedIDs(must(f, removeUnits("web/4")).Machines), []domain.MachineID{"3"})
}

func TestAMachineOutlivesTheUnitItWasMadeForIfAnotherWasOnIt(t *testing.T) {
	f := newWebFixture(t, 1)
	must(f, f.addWebUnit("1"))
	same(f, "machines", must(f, removeUnits("web/0")).Machines, nil)
	f.finishUnit("web/0")
	same(f, "machines", must(f, removeUnits("web/1")).Machines, nil)
	refused(f, removeUnits("web/1", "web/7"), `unit "web/7" not found`)
}

func TestADyingMachineWaitsForItsUnitsAndSaysWhy(t *testing.T) {
	f := newWebFixture(t, 1)
	claim := f.machine("1").Claim
	must(f, removeUnits("web/0"))
	must(f, MarkDead{Claim: claim})
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1")}})
	f.wantObstacle("1", "its units to go: web/0")
	must(f, f.failure("web/0"))
	f.wantObstacle("1", `hook "data-storage-detaching" failed; run "muster resolved -m controller web/0"`)
	f.finishUnit("web/0")
	f.wantLives(map[domain.MachineID]domain.Life{"1": domain.Dead})
	same(f, "the obstacle", f.machine("1").Obstacle, nil)
	same(f, "the application, which was not removed", f.web().Life, domain.Alive)
}

func TestAMachineWithUnitsIsRemovedOnlyByForce(t *testing.T) {
	f := newHostFixture(t)
	f.startHostAndContainer()
	must(f, f.deployWeb(2, "1,1/lxd/0"))
	remove := RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}}
	refused(f, remove, `it has units web/0, web/1. Run "muster remove-unit -m controller web/0 web/1"`)
	remove.Force = true
	same(f, "units", removedUnits(must(f, remove)), []domain.UnitName{"web/0", "web/1"})
	same(f, "units left", f.webUnits(), nil)
}

func TestPruneRefusesAMachineWithUnits(t *testing.T) {
	f := newFixture(t)
	must(f, Declare{Model: fixtureModel, Declaration: declaration.Declaration{Machines: []declaration.Group{{Label: "pool", Count: 1}}}})
	must(f, AddMachines{Model: fixtureModel, Count: 10})
	must(f, f.deployWeb(2, "1,10"))
	refused(f, Declare{Model: fixtureModel, Options: declaration.Options{Prune: true}}, "it has unit web/0.")
}

func TestContainersThatAreGivenUpTakeTheirUnits(t *testing.T) {
	f := newHostFixture(t)
	f.startHostAndContainer()
	must(f, f.deployWeb(1, "1/lxd/0"))
	must(f, Destroy{})
	same(f, "waits, which are not cut short while hooks run", read(f, Reader.PendingReleases), []PendingRelease{{Host: keyOf("1")}})
	must(f, GiveUpContainers{Host: keyOf("1")})
	f.wantHost(domain.Dead)
	same(f, "applications", read(f, Reader.AllApplications), nil)
}

func TestDestroyWaitsForHooksUnlessForced(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, f.addWebUnit("0"))
	must(f, Destroy{})
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("1"), keyOf("2")}})
	f.finishUnit("web/0")
	f.wantLives(map[domain.MachineID]domain.Life{"1": domain.Dead, "2": domain.Dying})
	must(f, Destroy{Force: true})
	f.wantLives(map[domain.MachineID]domain.Life{"0": domain.Alive, "2": domain.Dead})
	same(f, "applications", read(f, Reader.AllApplications), nil)
	same(f, "files", read(f, Reader.CharmFiles), nil)
}

func TestADestroyedModelTakesItsApplications(t *testing.T) {
	for _, force := range []bool{false, true} {
		f := newFixture(t)
		const model = "other-uuid"
		must(f, AddModel{UUID: model, Name: "other"})
		for name, count := range map[domain.ApplicationName]int{"controller": 0, "web": 1} {
			deploy := f.deployWeb(count, "")
			deploy.Application = domain.ApplicationKey{Model: model, Name: name}
			must(f, deploy)
		}
		machine := domain.MachineKey{Model: model, ID: "0"}
		same(f, "units", removedUnits(must(f, DestroyModel{Model: model, Force: force})), []domain.UnitName{"web/0"})
		same(f, "a unit is left to its hooks", len(read(f, Reader.DyingUnits)) == 1, !force)
		must(f, ReapUnits{Units: []domain.UnitKey{{Model: model, Name: "web/0"}}})
		must(f, ReapMachines{Machines: []domain.MachineKey{machine}})
		must(f, Progress{domain.Event{Kind: domain.EventRemoved, Machine: machine}})
		must(f, ReapModel{Model: model})
		if rows := f.rows(); strings.Contains(rows, model) || strings.Contains(rows, "charm |") {
			t.Errorf("left:\n%s", rows)
		}
	}
}

func TestAUnitKeepsItsNumberThroughItsMachinesRetry(t *testing.T) {
	f := newFixture(t)
	must(f, f.deployWeb(1, ""))
	first := f.acquire("1", "bad")
	must(f, Progress{domain.Event{Kind: domain.EventFailed, Machine: keyOf("1"), Claim: first, Failure: &domain.Failure{Message: "no disk"}}})
	f.startMachine("1", domain.Agent{})
	refused(f, BeginUnit{Claim: first, Unit: "web/0", Incarnation: "x"}, "moved on")
	f.begin("web/0")
	must(f, ReapUnits{Units: []domain.UnitKey{f.unit("web/0").Unit.Key}})
	same(f, "units", f.webUnits(), []domain.UnitName{"web/0"})
}

func TestARestoreHoldsWhatItCannotKnow(t *testing.T) {
	f := newWebFixture(t, 3)
	must(f, removeUnits("web/2"))
	must(f, AddUnits{Application: web, Count: 1})
	refresh := refreshTo(webCharm("two"))
	refresh.Batch = 1
	must(f, refresh)
	must(f, StartGeneration{Generation: 2, Member: "new", Restoration: &Restoration{
		Attempt: domain.Attempt{Claim: "restored", Instance: nodeNamed("restored")}, Skip: 10,
	}})
	same(f, "refreshes under way", read(f, Reader.Refreshing), nil)
	f.finishUnit("web/2")
	f.wantLives(map[domain.MachineID]domain.Life{"3": domain.Dying})
	same(f, "machines, since a held one may have started", must(f, removeUnits("web/3")).Machines, nil)
	same(f, "the next unit", must(f, f.addWebUnit("1")).Units[0].Name, "web/14")
}

func TestACancelledReplacementKeepsItsUnits(t *testing.T) {
	f := newFixture(t)
	must(f, EnableHA{Count: 3})
	f.enlist("1")
	f.enlist("2")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "m1", Voter: true}, domain.Member{ID: "m2", Voter: true})
	replacement := must(f, OrderReplacement{For: "2"})
	must(f, f.deployWeb(1, string(replacement)))
	must(f, SettleReplacement{Replacement: replacement})
	must(f, ReapController{Machine: keyOf(replacement)})
	f.wantLives(map[domain.MachineID]domain.Life{replacement: domain.Alive})
	same(f, "the machine is used again", must(f, OrderReplacement{For: "2"}) == replacement, false)
}

func TestMessagesNameOnlyTheFirstOfManyUnits(t *testing.T) {
	f := newWebFixture(t, 1)
	for range 11 {
		must(f, f.addWebUnit("1"))
	}
	refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}}, `web/9 and 2 more. Run "muster remove-unit -m controller UNIT..."`)
	remove := RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"web"}}
	must(f, remove)
	f.wantObstacle("1", "web/9 and 2 more")
	must(f, f.failure("web/0"))
	f.wantObstacle("1", "--force web/0")
	remove.Force = true
	must(f, remove)
	f.wantObstacle("1", "waiting for its units to go")
}

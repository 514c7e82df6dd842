package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// newSubordinateFixture has logs/0 beside web/0 and logs/1 beside web/1, settled in relation 0.
func newSubordinateFixture(t *testing.T) *fixture {
	t.Helper()
	f := newWebFixture(t, 2)
	must(f, deployCharm(logsCharm(), 0))
	must(f, integrate("logs", "web"))
	f.hasSubordinates()
	f.settleAll()
	f.hasSubordinates("logs/0 web/0 alive", "logs/1 web/1 alive")
	return f
}

func TestASubordinateHasNoUnitsOrMachinesOfItsOwn(t *testing.T) {
	f := newSubordinateFixture(t)
	for cause, edit := range map[string]func(*Deploy){
		"leave out -n":            func(d *Deploy) { d.Count = 1 },
		"leave out --to":          func(d *Deploy) { d.Placements = parsePlacements(f, "1") },
		"leave out --constraints": func(d *Deploy) { d.Constraints = parseConstraints(f, "mem=1G") },
	} {
		deploy := deployCharm(subordinateCharm("other"), 0)
		edit(&deploy)
		refused(f, deploy, cause)
	}
	logs := applicationKey("logs")
	refused(f, AddUnits{Application: logs, Count: 1}, "muster integrate -m controller logs APPLICATION")
	refused(f, Configure{Application: logs, Constraints: new(parseConstraints(f, "mem=1G"))}, "is a subordinate")
	refused(f, removeUnits("logs/0"), `"muster remove-relation logs web"`)
	refused(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"1"}}, `"muster remove-unit -m controller web/0"`)
}

func TestASubordinateSeesOnlyItsPrincipal(t *testing.T) {
	f := newSubordinateFixture(t)
	f.run(balancerCharm(), 1)
	must(f, integrate("logs", "balancer"))
	f.settleAll()
	some := settings{"k": new("v")}
	f.wakes(f.write("web/1", 0, domain.RelationChanges{Unit: some}), "2")
	f.owing("logs/1 host-relation-changed")
	must(f, f.write("web/0", 0, domain.RelationChanges{Application: some}))
	f.owing("logs/0 host-relation-changed", "logs/1 host-relation-changed")
	refused(f, f.write("logs/2", 0, domain.RelationChanges{Unit: some}), "has no part")
	beside := read(f, func(r Reader) ([]domain.RelationData, error) {
		return r.RelationDataBeside(domain.RelationKey{Model: fixtureModel}, "web", "web/1", 0)
	})
	same(f, "what logs/1 may read", beside, []domain.RelationData{f.data(0, "web/1"), f.data(0, "web")})

	must(f, deployCharm(subordinateCharm("audit"), 0))
	must(f, integrate("audit:host", "logs"))
	f.settleAll()
	f.hasSubordinates("logs/0 web/0 alive", "logs/1 web/1 alive", "logs/2 balancer/0 alive")
	must(f, integrate("audit", "web"))
	f.settleAll()
	must(f, f.write("logs/1", 2, domain.RelationChanges{Unit: some}))
	f.owing("audit/1 host-relation-changed")
}

func TestASubordinateGoesWithItsLastRelation(t *testing.T) {
	f := newFixture(t)
	ring := ringCharm()
	ring.Definition.Endpoints["logs"] = charm.Endpoint{Role: charm.Provides, Interface: "ring-logs"}
	f.run(ring, 1)
	must(f, deployCharm(logsCharm(), 0))
	must(f, integrate("ring", "logs"))
	must(f, integrate("ring", "logs:host"))
	f.settleAll()
	f.hasRelations("ring:logs logs:other alive", "ring:juju-info logs:host alive")
	f.hasSubordinates("logs/0 ring/0 alive")
	refused(f, removeRelation("ring", "logs"), "have 2 relations")
	same(f, "the units that go", must(f, removeRelation("ring:logs", "logs")).Units, nil)
	same(f, "the units that go", must(f, removeRelation("ring", "logs:host")).Units, []domain.UnitName{"logs/0"})

	f.settle("ring/0")
	f.settle("logs/0")
	must(f, integrate("ring", "logs"))
	f.settle("ring/0")
	f.hasSubordinates("logs/0 ring/0 dying")
	f.settleAll()
	f.hasSubordinates("logs/1 ring/0 alive")
	must(f, BeginUnit{Claim: f.unit("logs/1").Machine.Claim, Unit: "logs/1", Incarnation: "second", Replaces: "first"})
	f.hasSubordinates("logs/1 ring/0 alive")
}

func TestASubordinateGoesWithItsPrincipalAndTheMachineWaits(t *testing.T) {
	f := newSubordinateFixture(t)
	removed := must(f, removeUnits("web/1"))
	if len(removed.Units) != 2 || removed.Units[0].Name != "logs/1" || len(removed.Machines) != 1 {
		t.Fatalf("removed %+v", removed)
	}
	f.finishUnit("web/1")
	reap := ReapMachines{Machines: []domain.MachineKey{keyOf("2")}}
	must(f, reap)
	same(f, "the machine's life", f.machine("2").Life, domain.Dying)
	must(f, RemoveUnits{Model: fixtureModel, Units: []domain.UnitName{"logs/1"}, Force: true})
	f.finishUnit("logs/1")
	must(f, reap)
	same(f, "the machine's life", f.machine("2").Life, domain.Dead)

	same(f, "the machines that go", must(f, RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"logs"}}).Machines, nil)
	f.settleAll()
	same(f, "the units", unitNames(f.allUnits()), []domain.UnitName{"web/0"})
}

func TestASubordinateWithAProfileStaysOutOfLXD(t *testing.T) {
	f := newLXDFixture(t)
	profiled := func(name string) domain.Charm {
		archive := subordinateCharm(name)
		archive.SHA256, archive.Definition.LXDProfile = domain.Digest(name+"-profile"), &charm.LXDProfile{Config: lxdKeys{"user.a": "1"}}
		return archive
	}
	must(f, f.deployWeb(1, "lxd"))
	must(f, deployCharm(balancerCharm(), 1))
	must(f, deployCharm(profiled("tuner"), 0))
	refused(f, integrate("web", "tuner"), "has an LXD profile")
	must(f, integrate("balancer", "tuner"))
	refused(f, AddUnits{Application: applicationKey("balancer"), Count: 1, Placements: parsePlacements(f, "lxd")}, "has an LXD profile")

	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	must(f, bundleOf(f, "", "bundled: new"))
	must(f, integrate("bundled", "tuner"))
	refused(f, bundleOf(f, "", "bundled: new lxd:new"), "has an LXD profile")

	must(f, deployCharm(logsCharm(), 0))
	must(f, integrate("web", "logs"))
	refused(f, RefreshApplication{Application: applicationKey("logs"), Charm: profiled("logs")}, "has an LXD profile")
}

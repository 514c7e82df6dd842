package store

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestDeployPlacesUnitsAsAddMachineWould(t *testing.T) {
	f := newHostFixture(t)
	must(f, SetConstraints{Model: fixtureModel, Constraints: parseConstraints(f, "mem=8G spaces=mgmt")})
	deploy := f.deployWeb(5, "0,lxd,lxd:0,zone=a")
	deploy.Constraints, deploy.Bindings = parseConstraints(f, "cores=2"), domain.Bindings{"website": "ha", "": ""}
	added := must(f, deploy)
	same(f, "units", added.Units, []PlacedUnit{{"web/0", "0"}, {"web/1", "2/lxd/0"}, {"web/2", "0/lxd/0"}, {"web/3", "3"}, {"web/4", "4"}})
	for id, unit := range map[domain.MachineID]domain.UnitName{"0": "", "2": "web/1", "2/lxd/0": "web/1", "0/lxd/0": "web/2", "4": "web/4"} {
		same(f, "what machine "+string(id)+" was made for", f.machine(id).MadeFor, unit)
	}
	same(f, "constraints", f.machine("4").Constraints, parseConstraints(f, "cores=2 mem=8G spaces=mgmt,ha"))
	same(f, "base", f.machine("2/lxd/0").Base, noble)
	same(f, "bindings", f.web().Bindings, domain.Bindings{"website": "ha"})
	same(f, "storage", f.unit("web/4").Unit.Storage, []domain.StorageID{"data/4"})
	refused(f, deploy, `application "web" already exists`)
}

func TestABadDeployRecordsNothing(t *testing.T) {
	f := newHostFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 1, Base: debian})
	must(f, AddMachines{Model: fixtureModel, Count: 2})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"3"}})
	f.startMachine("4", domain.Agent{Version: "0.1.0"})
	to := func(text string) func(*Deploy) { return func(d *Deploy) { d.Placements = parsePlacements(f, text) } }
	before := f.rowsOfState()
	for cause, edit := range map[string]func(*Deploy){
		"stands for the controllers":         func(d *Deploy) { d.Application.Name = "controller" },
		"not an application name":            func(d *Deploy) { d.Application.Name = "Web/0" },
		"from 0 to 1000":                     func(d *Deploy) { d.Count = 1001 },
		"more placements (3)":                to("0,1,lxd"),
		"machine 9 not found":                to("0,9"),
		"machine 3: it is being removed":     to("3"),
		"debian@13, the base of machine 2":   to("2"),
		"muster upgrade-model -m controller": to("4"),
		"muster add-machine ssh:host":        to("ssh:host"),
		"lists ubuntu@22.04, ubuntu@24.04":   func(d *Deploy) { d.Base = debian },
		"is a subordinate":                   func(d *Deploy) { d.Charm.Definition.Subordinate = true },
		`did you mean "greeting"`:            func(d *Deploy) { d.Config = charm.Config{"greting": "x"} },
		"takes a whole number":               func(d *Deploy) { d.Config = charm.Config{"port": "eighty"} },
		"the limit is 1048576":               func(d *Deploy) { d.Config = charm.Config{"greeting": strings.Repeat("x", domain.MaxConfig)} },
		`no endpoint "db"`:                   func(d *Deploy) { d.Bindings = domain.Bindings{"db": "ha"} },
		`space "dmz" not found`:              func(d *Deploy) { d.Bindings = domain.Bindings{"": "dmz"} },
		"the constraints exclude it": func(d *Deploy) {
			d.Bindings, d.Constraints = domain.Bindings{"": "ha"}, parseConstraints(f, "spaces=^ha")
		},
		"was not asked to be in it":                     func(d *Deploy) { d.Bindings, d.Placements = domain.Bindings{"": "ha"}, parsePlacements(f, "1") },
		`at most 2 of storage "data"`:                   func(d *Deploy) { d.Storage = map[string]int{"data": 3} },
		`at least 1 of storage "data"`:                  func(d *Deploy) { d.Storage = map[string]int{"data": 0} },
		`no resource "logo"`:                            func(d *Deploy) { d.Revision.Resources = map[string]domain.Resource{"logo": {}} },
		"s390x, and muster has an agent only for amd64": func(d *Deploy) { d.Charm.Definition.Platforms[1].Arches = []string{"s390x"} },
		"has an LXD profile": func(d *Deploy) {
			d.Charm.Definition.LXDProfile, d.Placements = &charm.LXDProfile{Config: map[string]string{"security.privileged": "true"}}, parsePlacements(f, "lxd")
		},
	} {
		deploy := f.deployWeb(2, "")
		edit(&deploy)
		refused(f, deploy, cause)
	}
	same(f, "the rows", f.rowsOfState(), before)
}

// rowsOfState is the rows but for the index, which a refusal moves too.
func (f *fixture) rowsOfState() (rows []string) {
	for row := range strings.Lines(f.rows()) {
		if !strings.HasPrefix(row, "singleton | index") {
			rows = append(rows, row)
		}
	}
	return rows
}

func TestAHostNameMeansTheMachineThatHasIt(t *testing.T) {
	f := newFixture(t)
	must(f, f.deployWeb(2, "kibana-3.maas,kibana-3"))
	must(f, AddUnits{Application: web, Count: 1})
	f.startMachine("2", domain.Agent{Hostname: "own-name"})
	for to, want := range map[string]domain.MachineID{
		"KIBANA-3": "1", "node-2": "2", "node-2.maas.": "2", "system-id=node-2.maas": "2", "own-name": "2", "node-2.other": "3",
	} {
		same(f, to, must(f, f.addWebUnit(to)).Units[0].Machine, want)
	}
	same(f, "the machine of the second name in one command", f.unit("web/1").Unit.Machine, "1")
	f.startMachine("3", domain.Agent{Hostname: "own-name"})
	refused(f, f.addWebUnit("own-name"), "could be machine 2 or 3")
}

func TestAReportedBaseCountsOnlyWhereItSaysSomething(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 3})
	f.startMachine("1", domain.Agent{Base: jammy})
	f.startMachine("2", domain.Agent{Base: debian})
	f.startMachine("3", domain.Agent{Base: noble})
	must(f, SetModelConfig{Model: fixtureModel, ConfigChange: ConfigChange{Set: config.Values{config.DefaultBaseKey: "ubuntu@20.04"}}})
	refused(f, f.deployWeb(1, ""), "ubuntu@20.04, the model's default-base")
	same(f, "the base", must(f, f.deployWeb(1, "1")).Base, jammy)
	// A simulated node reports the system of the host that it shares.
	must(f, f.addWebUnit("2"))
	refused(f, f.addWebUnit("3"), "its base is ubuntu@24.04, and that of web is ubuntu@22.04")
}

func TestTheCharmsArchesLimitItsMachines(t *testing.T) {
	f := newFixture(t)
	definition := webCharm("one", func(d *charm.Definition) { d.Platforms[1].Arches = []string{"arm64", "s390x"} }).Definition
	limited, err := domain.LimitArch(parseConstraints(f, "mem=1G"), definition, noble, []string{"amd64", "arm64"})
	f.check(err)
	same(f, "constraints", limited, parseConstraints(f, "arch=arm64 mem=1G"))
	must(f, AddMachines{Model: fixtureModel, Count: 1, Constraints: parseConstraints(f, "arch=amd64")})
	deploy := f.deployWeb(1, "1")
	deploy.Charm.Definition = definition
	refused(f, deploy, "machine 1 is amd64")
}

func TestASpaceWithNoSubnetIsNotDemanded(t *testing.T) {
	f := newFixture(t)
	must(f, SetSpaces{Cloud: "cloud", Spaces: []plugins.Space{{Name: "ha", Subnets: []plugins.Subnet{{CIDR: "127.0.2.0/24"}}}, {Name: "unused"}}})
	deploy := f.deployWeb(1, "")
	deploy.Bindings = domain.Bindings{"": "unused", "website": "ha"}
	same(f, "constraints", must(f, deploy).Machines[0].Constraints, parseConstraints(f, "spaces=ha"))
}

func TestNumbersOutliveTheApplication(t *testing.T) {
	f := newWebFixture(t, 1)
	must(f, RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"web"}})
	refused(f, f.deployWeb(1, ""), "still being removed")
	refused(f, f.addWebUnit(""), "is being removed")
	f.finishUnit("web/0")
	same(f, "the files in use", read(f, Reader.CharmFiles), nil)
	must(f, f.deployWeb(1, ""))
	same(f, "storage", f.unit("web/1").Unit.Storage, []domain.StorageID{"data/1"})
}

func TestConfigureChangesOnlyWhatDiffers(t *testing.T) {
	f := newWebFixture(t, 1)
	set := Configure{Application: web, Set: charm.Config{"port": "+80", "greeting": "hello"}, Trust: new(true)}
	same(f, "changed", must(f, set), []string{"greeting", "port", "trust"})
	same(f, "config", f.unit("web/0").Config(), charm.Config{"port": "80", "greeting": "hello"})
	f.settle("web/0")
	same(f, "changed again", must(f, set), nil)
	same(f, "changed", must(f, Configure{Application: web, Constraints: new(parseConstraints(f, "mem=1G"))}), []string{"constraints"})
	same(f, "settled", f.unit("web/0").Settled(), true)
	same(f, "reset", must(f, Configure{Application: web, Reset: []string{"greeting"}}), []string{"greeting"})
	same(f, "settled", f.unit("web/0").Settled(), false)

	must(f, SetSpaces{Cloud: "cloud", Spaces: []plugins.Space{{Name: "ha"}, {Name: "dmz"}}})
	bind := Configure{Application: web, Bindings: domain.Bindings{"website": "dmz"}}
	refused(f, bind, "machine 1, which has unit web/0, is not in it")
	bind.Force = true
	same(f, "bound", must(f, bind), []string{"website"})
	refused(f, f.addWebUnit("0"), `it is not in space "dmz"`)
}

func TestTheAuditLogNamesOptionsAndNotTheirValues(t *testing.T) {
	f := newFixture(t)
	admin, deploy := Origin{User: domain.AdminUser}, f.deployWeb(2, "")
	deploy.Config = charm.Config{"greeting": "hunter2"}
	_, err := DoFor(f.Context(), f, admin, deploy)
	f.check(err)
	_, err = DoFor(f.Context(), f, admin, Configure{Application: web, Set: charm.Config{"port": "hunter2"}})
	same(f, "refused", domain.IsRefusal(err), true)
	_, err = DoFor(f.Context(), f, admin, removeUnits("web/1"))
	f.check(err)
	for filter, want := range map[string]int{"web": 3, "web/0": 1, "web/1": 2, "we": 0} {
		entries := read(f, func(r Reader) ([]AuditEntry, error) { return r.AuditLog(AuditQuery{Application: filter}, 10) })
		same(f, "entries about "+filter, len(entries), want)
		text, err := json.Marshal(entries)
		f.check(err)
		if strings.Contains(string(text), "hunter2") || want > 0 && !strings.Contains(string(text), "greeting") {
			t.Errorf("the log has %s", text)
		}
	}
}

func TestAManualCloudTakesUnitsOnlyOnItsHosts(t *testing.T) {
	f := emptyFixture(t)
	must(f, Initialise{Role: domain.Role{Member: "m0"}, Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: "cluster", Generation: 1}, Model: domain.Model{UUID: fixtureModel, Name: domain.ControllerModelName},
		Cloud:    domain.Cloud{Name: "cloud", Description: plugins.Description{Traits: plugins.Traits{EnrolledHosts: true}}},
		Binaries: []domain.Binary{{Name: domain.AgentBinary, Arch: "amd64"}},
		Attempt:  domain.Attempt{Claim: "claim-0", Instance: nodeNamed("node-0")},
	}})
	for _, to := range []string{"0", "0,lxd", "0,node-9"} {
		refused(f, f.deployWeb(2, to), "no spare machines")
	}
	same(f, "units", must(f, f.deployWeb(2, "0,node-0")).Units, []PlacedUnit{{"web/0", "0"}, {"web/1", "0"}})
}

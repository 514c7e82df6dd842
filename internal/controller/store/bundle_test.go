package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// bundleOf takes the machines' names, and for each application "name: " and a placement for each unit.
func bundleOf(f *fixture, machines string, applications ...string) DeployBundle {
	f.Helper()
	archive := webCharm("bundled", func(d *charm.Definition) {
		d.Endpoints["backend"] = charm.Endpoint{Role: charm.Requires, Interface: "http"}
	})
	command := DeployBundle{
		Declare: Declare{Model: fixtureModel}, Supplies: map[domain.ApplicationName]Supply{}, Charms: map[domain.Digest]domain.Charm{archive.SHA256: archive},
	}
	groups := &command.Declare.Declaration.Machines
	for label := range strings.FieldsSeq(machines) {
		*groups = append(*groups, declaration.Group{Label: label, Count: 1})
	}
	for _, text := range applications {
		name, places, _ := strings.Cut(text, ": ")
		application := declaration.Application{Name: domain.ApplicationName(name), Charm: declaration.CharmChoice{SHA256: archive.SHA256}}
		for place := range strings.FieldsSeq(places) {
			target, err := declaration.ParseTarget(place, *groups)
			if err != nil {
				f.Fatal(err)
			}
			application.To, application.Units = append(application.To, target), application.Units+1
		}
		command.Workloads.Applications = append(command.Workloads.Applications, application)
		command.Supplies[application.Name] = Supply{UUID: domain.ApplicationUUID(name), Revision: domain.CharmRevision{SHA256: archive.SHA256, Origin: domain.LocalCharm}}
	}
	return command
}

func newBundleFixture(t *testing.T) *fixture {
	f := newFixture(t)
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	return f
}

// wantBundle deploys a bundle, compares where all the model's units then are, and checks that a repeat changes nothing.
func (f *fixture) wantBundle(command DeployBundle, want string) {
	f.Helper()
	must(f, command)
	if got := fmt.Sprint(read(f, func(r Reader) (declaration.Sites, error) { return r.Sites(fixtureModel) })); got != "map["+want+"]" {
		f.Fatalf("got %s, want %s", got, want)
	}
	before := f.everything()
	if again := must(f, command); len(again.Changes) > 0 || f.everything() != before {
		f.Fatalf("a repeat changed %v", again.Changes)
	}
}

func TestEveryPlacementOfABundle(t *testing.T) {
	f := newBundleFixture(t)
	command := bundleOf(f, "0 1 9", "a: lxd:b b/1", "b: 1 lxd:0 new lxd:new lxd", "c: b/3 b", "d: lxd:1")
	command.Workloads.Applications[2].Units, command.Workloads.Applications[3].Units = 3, 2
	f.wantBundle(command, "a:[2/lxd/0 1/lxd/0] b:[2 1/lxd/0 3 4/lxd/0 5/lxd/0] c:[4/lxd/0 5/lxd/0 6] d:[2/lxd/1 2/lxd/2]")
}

func TestABundlesMachineIsInTheSpacesOfItsUnits(t *testing.T) {
	f := newBundleFixture(t)
	command := bundleOf(f, "0", "a: 0 lxd:0")
	command.Workloads.Applications[0].Bindings = domain.Bindings{"website": "ha"}
	f.wantBundle(command, "a:[1 1/lxd/0]")
	for _, id := range []domain.MachineID{"1", "1/lxd/0"} {
		if machine := f.machine(id); machine.Constraints.String() != "spaces=ha" || machine.Base != noble {
			t.Errorf("machine %s has %q and %v", id, machine.Constraints, machine.Base)
		}
	}
}

func TestABundleIsAllOrNothing(t *testing.T) {
	f := newBundleFixture(t)
	before, command := f.everything(), bundleOf(f, "0", "a: 0", "b: new")
	command.Workloads.Relations = [][2]domain.EndpointRef{{{Application: "a", Name: "absent"}, {Application: "b"}}}
	refused(f, command, "the relation of a:absent and b")
	refused(f, bundleOf(f, "", "a: b", "b: lxd:a/0"), "cycle: a to b to a")
	refused(f, bundleOf(f, "", "a: b/1", "b: new"), "num_units of b is 1")
	refused(f, bundleOf(f, "", "a: 3"), `not under "machines"`)
	if f.everything() != before {
		t.Error("a bundle that was refused added machines")
	}
}

func TestABundlesMachinesAreItsOwn(t *testing.T) {
	f := newBundleFixture(t)
	must(f, Declare{Model: fixtureModel, Declaration: declaration.Declaration{Machines: []declaration.Group{{Label: "0", Count: 1}}}})
	f.wantBundle(bundleOf(f, "0 1", "a: 0 1"), "a:[2 3]")
	f.wantBundle(bundleOf(f, "0", "b: 0"), "a:[2 3] b:[4]")
	f.wantBundle(bundleOf(f, "0 1", "a: 0 1", "c: 1"), "a:[2 3] b:[4] c:[3]")
	// This is how an exported bundle names them.
	f.wantBundle(bundleOf(f, "2 3", "a: 2 3", "d: 3"), "a:[2 3] b:[4] c:[3] d:[3]")
	if gone := must(f, removeUnits("a/0")).Machines; len(gone) != 1 || gone[0].ID != "2" {
		t.Fatalf("removed %v", gone)
	}
	f.wantBundle(bundleOf(f, "0 1", "a: 0 1", "e: 1"), "a:[3 5] b:[4] c:[3] d:[3] e:[3]")
	mapped := bundleOf(f, "0 4", "g: 0 4")
	mapped.Declare.Options = declaration.Options{Adopt: map[domain.MachineID]string{"1": "0"}, AdoptByNumber: true}
	f.wantBundle(mapped, "a:[3 5] b:[4] c:[3] d:[3] e:[3] g:[1 4]")
	if gone := must(f, RemoveUnits{Model: fixtureModel, Applications: []domain.ApplicationName{"g"}}).Machines; len(gone) > 0 {
		t.Fatalf("removed %v, which are labelled or in use", gone)
	}
}

func TestApplyUsesTheMachinesThatItMadeEarlier(t *testing.T) {
	f := newBundleFixture(t)
	command := bundleOf(f, "0 pool", "a: lxd:0 lxd:0", "b: pool pool new")
	command.Labelled = true
	command.Declare.Declaration.Machines[0].Containers = []declaration.Group{{Label: "a", Count: 2}}
	command.Declare.Declaration.Machines[1].Count = 2
	must(f, command.Declare)
	f.wantBundle(command, "a:[1/lxd/0 1/lxd/1] b:[2 3 4]")
	f.wantBundle(bundleOf(f, "7", "other: 7"), "a:[1/lxd/0 1/lxd/1] b:[2 3 4] other:[5]")

	takeOver := bundleOf(f, "7", "other: 7")
	takeOver.Labelled = true
	refused(f, takeOver, "--map-machines 7=5")

	command.Workloads.Applications, command.Prune, command.Declare.Consent = command.Workloads.Applications[:1], true, &Consent{}
	refused(f, command, "application b would now go too")
	command.Consent = []domain.ApplicationName{"b"}
	refused(f, command, "machine 4 would now go too")
	command.Declare.Consent.IDs = []domain.MachineID{"4"}
	f.wantBundle(command, "a:[1/lxd/0 1/lxd/1] other:[5]")
}

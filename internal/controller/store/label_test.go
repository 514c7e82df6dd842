package store

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (w *logWriter) labels() {
	ids := operator(w, AddLabelledMachines{AddMachines: AddMachines{Model: prodModel, Count: 2}, Label: "spare"}).IDs
	operator(w, SetLabel{Model: prodModel, IDs: ids[:1], Label: "standby"})
	operator(w, SetLabel{Model: prodModel, IDs: ids[1:]})
	mistake(w, SetLabel{Model: prodModel, IDs: ids, Label: "3"})
}

// wantPruned applies groups with --prune.
func (f *fixture) wantPruned(want []domain.MachineID, groups ...declaration.Group) {
	f.Helper()
	done := must(f, Declare{Model: fixtureModel, Declaration: declaration.Declaration{Machines: groups}, Options: declaration.Options{Prune: true}})
	if got := removedIDs(done.Removals); !slices.Equal(got, want) {
		f.Errorf("removed %v; want %v", got, want)
	}
}

func TestALabelGivenByHandPrunesNothingUntilAFileCountsIt(t *testing.T) {
	f := newFixture(t)
	web := func(count int) declaration.Group { return declaration.Group{Label: "web", Count: count} }
	old := must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs
	f.wantPruned(nil, web(1))
	must(f, SetLabel{Model: fixtureModel, IDs: old, Label: "web"})
	must(f, AddLabelledMachines{AddMachines: AddMachines{Model: fixtureModel, Count: 1}, Label: "other"})

	// Being older, it would otherwise take the declared machine's place.
	f.wantPruned(nil, web(1))
	f.wantPruned(nil, web(2))
	if machines, err := Read(f.Context(), f.Store, func(r Reader) ([]domain.Machine, error) { return r.Machines(fixtureModel) }); err != nil || len(machines) != 4 {
		t.Errorf("the labelled machine did not fill the free place: %d machines, %v", len(machines), err)
	}
	f.wantPruned([]domain.MachineID{"1", "2"}, web(0))
}

func TestRelabellingAHostDoesNotPruneItsContainers(t *testing.T) {
	f := newFixture(t)
	must(f, AddPlugin{Type: domain.ContainerType, Arch: "amd64", SHA256: "digest"})
	f.wantPruned(nil, declaration.Group{Label: "web", Count: 1, Containers: []declaration.Group{{Label: "cache", Count: 1}}})
	must(f, SetLabel{Model: fixtureModel, IDs: []domain.MachineID{"1"}, Label: "db"})
	f.wantPruned(nil)
	f.wantPruned(nil, declaration.Group{Label: "db", Count: 1})
	refused(f, Declare{Model: fixtureModel, Options: declaration.Options{Prune: true}}, "labelled by hand")
}

func TestLabellingIsAllOrNothing(t *testing.T) {
	f := newFixture(t)
	refused(f, SetLabel{Model: fixtureModel, IDs: []domain.MachineID{"0", "7"}, Label: "web"}, "machine 7")
	refused(f, AddLabelledMachines{AddMachines: AddMachines{Model: fixtureModel, Count: 1}, Label: "a b"}, "is not a label")
	if label, next := f.machine("0").Label, must(f, AddMachines{Model: fixtureModel, Count: 1}).IDs[0]; label != "" || next != "1" {
		t.Errorf("refusals left the label %q, and %s as the next id", label, next)
	}
}

package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestCensusCountsEachMachineOnce(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 4})
	f.acquire("1", "node-1")
	must(f, ReportStarted{Claim: f.boot("2")})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"2"}})

	counts, err := Read(t.Context(), f.Store, Reader.Counts)
	if diff := cmp.Diff(domain.Counts{
		Machines:  map[domain.Stage]int{domain.StageStarted: 1, domain.StagePending: 3, domain.StageRemoving: 1},
		Obstacles: map[domain.FailureKind]int{},
		Attempts:  map[domain.Phase]int{domain.Joined: 2, domain.Acquired: 1},
	}, counts); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	started, err := Read(t.Context(), f.Store, Reader.StartedIDs)
	if diff := cmp.Diff(map[domain.ModelUUID][]domain.MachineID{fixtureModel: {"0"}}, started); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

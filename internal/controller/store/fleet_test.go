package store

import (
	"slices"
	"strconv"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestANewLeaderNeedNotLookAtMachinesThatSimplyRun(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 5})
	must(f, ReportStarted{Claim: f.acquire("1", "running")})
	must(f, ReportStarted{Claim: f.acquire("2", "dying")})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"2"}})
	f.acquire("3", "booting")
	doubtful := f.acquire("4", "doubtful")
	must(f, Progress{domain.Event{Kind: domain.EventStarted, Machine: keyOf("4"), Claim: doubtful, Doubt: domain.Doubt{Acquire: true}}})
	must(f, ReportStarted{Claim: doubtful})
	want := []domain.MachineKey{keyOf("2"), keyOf("3"), keyOf("4"), keyOf("5")}
	if got := read(f, Reader.UnsettledKeys); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestALongListIsReadWholeAndInOrder(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: longList})
	machines := read(f, func(r Reader) ([]domain.Machine, error) { return r.Machines(fixtureModel) })
	for number := range longList + 1 {
		if got, want := machines[number].Key, keyOf(domain.MachineID(strconv.Itoa(number))); got != want {
			t.Fatalf("got %v; want %v", got, want)
		}
	}
}

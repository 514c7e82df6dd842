package store

import (
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestEarlierOutcomeIsOnlyForTheSameUserRequestAndKind(t *testing.T) {
	f := newFixture(t)
	origin := Origin{User: "ann", Request: "r"}
	first, err := DoFor(t.Context(), f, origin, AddMachines{Model: fixtureModel, Count: 2})
	if err != nil {
		t.Fatal(err)
	}
	err = f.View(t.Context(), func(r Reader) error {
		if again, found, err := EarlierOutcome(r, origin, AddMachines{}); err != nil || !found || !slices.Equal(again.IDs, first.IDs) {
			t.Errorf("the request's outcome is %v, %t, %v; want %v", again.IDs, found, err, first.IDs)
		}
		if _, found, _ := EarlierOutcome(r, Origin{User: "bob", Request: "r"}, AddMachines{}); found {
			t.Error("another user was given the outcome")
		}
		_, found, err := EarlierOutcome(r, origin, RemoveMachines{IDs: []domain.MachineID{"1"}})
		if found {
			t.Error("another kind of command was given the outcome")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

package store

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func declareOne(group declaration.Group) Declare {
	return Declare{Model: keyOf("0").Model, Declaration: declaration.Declaration{Machines: []declaration.Group{group}}, Options: declaration.Options{Prune: true}}
}

func TestAClaimInATakenZoneIsRefused(t *testing.T) {
	f := newFixture(t)
	claim := func(id domain.MachineID, zone string) Progress {
		candidate := plugins.Candidate{ID: "node" + string(id), Hardware: plugins.Hardware{Zone: zone}}
		return Progress{Event: domain.Event{Kind: domain.EventClaimed, Machine: keyOf(id), Claim: plugins.Claim("claim" + id), Candidate: candidate}}
	}
	must(f, declareOne(declaration.Group{Label: "ceph", Count: 3, OnePerZone: true, Placements: parsePlacements(f, "zone=c")}))
	must(f, AddLabelledMachines{AddMachines: AddMachines{Model: keyOf("0").Model, Count: 1}, Label: "ceph"})
	must(f, claim("2", "a"))
	for _, zone := range []string{"a", "c", ""} {
		refused(f, claim("3", zone), "one machine for each zone")
		refused(f, claim("4", zone), "one machine for each zone")
	}
	must(f, claim("1", "c"))
	must(f, RemoveMachines{Model: keyOf("0").Model, IDs: []domain.MachineID{"2"}})
	refused(f, claim("3", "a"), "one machine for each zone")
	must(f, Progress{Event: domain.Event{Kind: domain.EventMissed, Machine: keyOf("2"), Claim: "claim2"}})
	must(f, claim("3", "a"))
}

func TestUserDataGoesWithItsLastMachine(t *testing.T) {
	f := newFixture(t)
	stored := func(text string) bool {
		return read(f, func(r Reader) (bool, error) {
			return r.exists(`SELECT 1 FROM user_data WHERE record LIKE ?`, "%"+text+"%")
		})
	}
	must(f, declareOne(declaration.Group{Label: "web", Count: 2, UserData: "password: first"}))
	must(f, declareOne(declaration.Group{Label: "web", Count: 2, UserData: "password: second"}))
	must(f, declareOne(declaration.Group{Label: "web", Count: 2, UserData: declaration.HiddenUserData}))
	refused(f, declareOne(declaration.Group{Label: "web", Count: 3, UserData: declaration.HiddenUserData}), "the export lacked it")
	for _, id := range []domain.MachineID{"1", "2"} {
		if text := read(f, func(r Reader) (string, error) { return r.UserDataOf(keyOf(id)) }); text != "password: second" || stored("first") {
			t.Fatalf("machine %s has %q, and the older text is stored: %v", id, text, stored("first"))
		}
		must(f, RemoveMachines{Model: keyOf(id).Model, IDs: []domain.MachineID{id}})
		must(f, ReapMachines{Machines: []domain.MachineKey{keyOf(id)}})
		must(f, Progress{Event: domain.Event{Kind: domain.EventRemoved, Machine: keyOf(id)}})
	}
	if strings.Contains(f.everything(), "password") {
		t.Error("user data has outlived its machines")
	}
}

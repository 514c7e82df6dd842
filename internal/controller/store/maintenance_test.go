package store

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestMaintenanceLeavesAMajority(t *testing.T) {
	f := newFixture(t)
	start := func(id domain.MachineID, down ...domain.MemberID) StartMaintenance {
		return StartMaintenance{Machine: id, For: time.Hour, Unreachable: down}
	}
	refused(f, start("0"), "it is the only voter")
	must(f, EnableHA{Count: 5})
	refused(f, start("1"), "has yet to join")
	members := []domain.Member{{ID: "m0", Voter: true}}
	for _, id := range []domain.MachineID{"1", "2", "3", "4"} {
		f.enlist(id)
		members = append(members, domain.Member{ID: domain.MemberID("m" + id), Voter: true})
	}
	f.configure(members...)
	must(f, AddMachines{Model: fixtureModel, Count: 1})
	refused(f, start("5"), "is not a controller")
	refused(f, start("6"), "not found")
	for _, length := range []time.Duration{-time.Hour, 0, domain.MaxMaintenance + 1} {
		refused(f, StartMaintenance{Machine: "1", For: length}, "give from 1s to 720h")
	}

	must(f, start("1"))
	refused(f, start("2", "m3"), "machine 1 is in maintenance; machine 3 is down; 2 of 5 voters would be left, and 3 are needed")
	must(f, start("2", "m1", "m2"))
	refused(f, start("3"), "would cost quorum")
	must(f, AdvanceMaintenance{Machine: "2", Stamp: f.machine("2").Controller.Maintenance.Stamp, Clear: true})
	refused(f, start("2", "m3"), "would cost quorum")
	if must(f, start("2", "m2", "m3")); !f.machine("2").Controller.Maintenance.Clear {
		t.Error("an extension has to be cleared again")
	}
	refused(f, OrderReplacement{For: "2"}, "not to be replaced")

	if !must(f, EndMaintenance{Machine: "2"}) || must(f, EndMaintenance{Machine: "2"}) {
		t.Error("only the first of two ends anything")
	}
	must(f, OrderReplacement{For: "2"})
	refused(f, start("6"), "has yet to take over")
	must(f, start("2"))
	refused(f, SettleReplacement{Replacement: "6", TakeOver: true}, "is in maintenance")

	must(f, EndMaintenance{Machine: "2"})
	must(f, RemoveMachines{Model: fixtureModel, IDs: []domain.MachineID{"4"}})
	refused(f, start("4"), "is leaving the controllers")
	refused(f, start("3"), "machine 4 is leaving")

	stamp := f.machine("1").Controller.Maintenance.Stamp
	refused(f, AdvanceMaintenance{Machine: "1", Stamp: stamp.Add(time.Second), Spent: time.Hour}, "has changed")
	must(f, AdvanceMaintenance{Machine: "1", Stamp: stamp, Spent: time.Minute})
	if got := f.machine("1").Controller.Maintenance.String(); got != "in maintenance for another 59m" {
		t.Errorf("it is %s", got)
	}
	must(f, AdvanceMaintenance{Machine: "1", Stamp: stamp, Spent: time.Hour})
	if f.machine("1").InMaintenance() {
		t.Error("it has not run out")
	}
}

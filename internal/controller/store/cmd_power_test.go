package store

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

func autoPowerCycle(machine domain.Machine) AutoPowerCycle {
	return AutoPowerCycle{Machine: machine.Key, Claim: machine.Claim, Boot: machine.Boot(), Pace: domain.Pace{Batch: 1, Timeout: time.Hour}, Seed: "seed"}
}

func TestAutomaticPowerCyclesAreFewAndNeverStale(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 4})
	for _, id := range idList("1", "2", "3", "4") {
		must(f, ReportStarted{Claim: f.acquire(id, "node-"+string(id))})
	}
	refused(f, autoPowerCycle(f.machine("0")), "nothing would be left")
	stale := autoPowerCycle(f.machine("1"))
	stale.Boot = "an earlier one"
	refused(f, stale, "has changed")

	for _, id := range idList("1", "2", "3") {
		started, err := DoFor(f.Context(), f, Origin{User: domain.AutomaticUser}, autoPowerCycle(f.machine(id)))
		if err != nil {
			t.Fatal(err)
		}
		engaged := read(f, func(r Reader) (map[domain.MachineID]domain.OperationID, error) { return r.Engagements(fixtureModel) })
		if engaged[id] != started.Operation {
			t.Errorf("machine %s is in operation %d; want %d", id, engaged[id], started.Operation)
		}
	}
	refused(f, autoPowerCycle(f.machine("4")), "3 automatic power cycles")
}

// power has muster order a power cycle by itself.
func (w *logWriter) power() {
	key := domain.MachineKey{Model: prodModel, ID: operator(w, AddMachines{Model: prodModel, Count: 1}).IDs[0]}
	w.start(key, "hung")
	started, err := DoFor(w.Context(), w, Origin{User: domain.AutomaticUser}, autoPowerCycle(w.record(key)))
	w.check(err)
	operator(w, CancelTasks{Model: prodModel, Operation: started.Operation})
}

package store

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// reprovisioning plays a machine that is moved to another node.
func (w *logWriter) reprovisioning() {
	machine := keyOf(operator(w, AddMachines{Model: fixtureModel, Count: 1}).IDs[0])
	w.start(machine, "moved-from")
	id := operator(w, StartRolling{
		Model: fixtureModel, Kind: domain.ReprovisionOperation, Machines: []domain.MachineID{machine.ID}, Seed: "seed",
		Pace: domain.Pace{Batch: 1, Timeout: time.Hour}, NewNode: true, Base: goldenBase,
	}).Operation
	task := domain.TaskID(id + 1)
	system(w, BeginTasks{Model: fixtureModel, Operation: id, Tasks: []domain.TaskID{task}})
	system(w, AdvanceTask{Model: fixtureModel, Task: task, Revision: 1, Status: domain.TaskRunning, Progress: domain.TaskProgress{Step: domain.StepAct}})
	w.start(machine, "moved-to")
	w.progress(machine, "moved-from", domain.EventAbandoned, domain.EventReleased)
	system(w, AdvanceTask{Model: fixtureModel, Task: task, Revision: 2, Status: domain.TaskCompleted, Progress: domain.TaskProgress{Step: domain.StepRecover, Ordered: true}})
}

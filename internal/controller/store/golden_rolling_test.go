package store

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// rolling plays a reboot that fails, is resumed, and is left running for the recovery to end.
func (w *logWriter) rolling() {
	machine := keyOf("0")
	system(w, ReportStarted{Claim: w.record(machine).Claim, Agent: domain.Agent{Version: "1.0.0", Boot: "first"}})
	reboot := StartRolling{
		Model: fixtureModel, Kind: domain.RebootOperation, Machines: []domain.MachineID{machine.ID}, Seed: "seed",
		Pace: domain.Pace{Batch: 1, Timeout: time.Hour, CheckTimeout: time.Minute}, Scripts: domain.Scripts{Before: "drain", Check: "check"},
	}
	id := operator(w, reboot).Operation
	reboot.Pace.Batch = 2
	mistake(w, reboot)
	task := domain.TaskID(id + 1)
	begin := BeginTasks{Model: fixtureModel, Operation: id, Tasks: []domain.TaskID{task}}
	system(w, begin)
	system(w, AdvanceTask{
		Model: fixtureModel, Task: task, Revision: 1, Status: domain.TaskFailed, Reason: "the --before command exited with 1",
		Progress: domain.TaskProgress{Step: domain.StepBefore, Serial: 1}, Output: &domain.CommandOutput{Step: domain.StepBefore, ExitCode: new(1), Stderr: "busy\n"},
	})
	operator(w, ResumeOperation{Model: fixtureModel, Operation: id})
	system(w, begin)
	system(w, AdvanceTask{
		Model: fixtureModel, Task: task, Revision: 4, Status: domain.TaskRunning,
		Progress: domain.TaskProgress{Step: domain.StepAct, Serial: 3, Boots: map[domain.MachineID]domain.BootID{machine.ID: "first"}},
	})
}

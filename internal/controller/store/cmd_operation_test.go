package store

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

func withBackup(definition *charm.Definition) {
	definition.Actions = map[string]charm.Action{"backup": {Schema: `{"type":"object"}`}}
}

// newActionFixture has web/0 and web/1, on machines of their own.
func newActionFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	deploy := f.deployWeb(2, "")
	deploy.Charm = webCharm("one", withBackup)
	for _, unit := range must(f, deploy).Units {
		f.startMachine(unit.Machine, domain.Agent{})
		f.begin(unit.Name)
		f.settle(unit.Name)
	}
	return f
}

func runBackup(units ...domain.UnitName) RunAction {
	return RunAction{Model: fixtureModel, Units: units, Action: "backup", Params: `{"password":"hunter2"}`}
}

func (f *fixture) startTask(name domain.UnitName, id domain.TaskID) StartTask {
	unit := f.unit(name)
	return StartTask{Claim: unit.Machine.Claim, Unit: name, Incarnation: unit.Unit.Incarnation, Task: id, Attempt: "first"}
}

func (f *fixture) endTask(name domain.UnitName, result domain.TaskResult) CommitHook {
	commit := f.nextCommit(name)
	commit.Commit.Ran, commit.Commit.Task = nil, &result
	return commit
}

func (f *fixture) task(id domain.TaskID) domain.Task {
	f.Helper()
	return read(f, func(r Reader) (domain.Task, error) { return r.Task(fixtureModel, id) })
}

func (f *fixture) operations() []domain.Operation {
	return read(f, func(r Reader) ([]domain.Operation, error) { return r.Operations(fixtureModel) })
}

func TestATaskIsGrantedOnceAndEndsOnce(t *testing.T) {
	f := newActionFixture(t)
	refused(f, runBackup("web/0", "web/7"), "not found")
	same(f, "the operation", must(f, runBackup("web/0", "web/1", "web/0")), 1)
	done := domain.TaskResult{ID: 2, Status: domain.TaskCompleted, Output: domain.TaskOutput{Results: `{"a":"1"}`}}
	must(f, f.endTask("web/0", done))
	same(f, "a task that was never started", f.task(2).Status, domain.TaskPending)

	refused(f, f.startTask("web/1", 2), "task 2 not found")
	start := f.startTask("web/0", 2)
	must(f, start)
	must(f, start)
	start.Attempt = "second"
	refused(f, start, "task 2 is running")
	must(f, f.endTask("web/1", done))
	same(f, "a task that another unit ended", f.task(2).Status, domain.TaskRunning)

	message := LogTask{Claim: start.Claim, Unit: "web/0", Task: 2, Text: "hello"}
	must(f, message)
	must(f, message)
	must(f, f.endTask("web/0", done))
	message.Position++
	must(f, message)
	same(f, "the messages", len(read(f, func(r Reader) ([]domain.TaskMessage, error) { return r.TaskMessages(fixtureModel, 2, 0) })), 1)
	must(f, f.endTask("web/0", domain.TaskResult{ID: 2, Status: domain.TaskFailed}))
	same(f, "the status", f.task(2).Status, domain.TaskCompleted)
	same(f, "the output", read(f, func(r Reader) (domain.TaskOutput, error) { return r.TaskOutput(fixtureModel, 2) }), done.Output)
	same(f, "the unit's tasks", len(f.unit("web/0").Unit.Tasks), 0)
	refused(f, f.startTask("web/0", 2), "task 2 is completed")
}

func TestCancellingEndsAPendingTaskAndMarksARunningOne(t *testing.T) {
	f := newActionFixture(t)
	must(f, runBackup("web/0", "web/1"))
	must(f, f.startTask("web/0", 2))
	refused(f, CancelTasks{Model: fixtureModel, Tasks: []domain.TaskID{3, 9}}, "task 9 not found")
	same(f, "the tasks", must(f, CancelTasks{Model: fixtureModel, Operation: 1}), []domain.TaskID{2, 3})
	same(f, "what the agent is told", f.unit("web/0").Unit.Tasks[0].Status, domain.TaskAborting)
	refused(f, f.startTask("web/1", 3), "task 3 is cancelled")
	refused(f, f.startTask("web/0", 2), "task 2 is aborting")
}

func TestAUnitThatLostItsDiskIsStillToldOfItsStartedTask(t *testing.T) {
	f := newActionFixture(t)
	must(f, runBackup("web/0"))
	start := f.startTask("web/0", 2)
	must(f, start)
	must(f, BeginUnit{Claim: start.Claim, Unit: "web/0", Incarnation: "afresh", Replaces: start.Incarnation})
	same(f, "the task", f.unit("web/0").Unit.Tasks[0].Status, domain.TaskRunning)
	refused(f, start, "another incarnation")
}

func TestANewGenerationRunsNoOldTask(t *testing.T) {
	f := newActionFixture(t)
	must(f, runBackup("web/0"))
	must(f, StartGeneration{Generation: 2, Member: "new", Restoration: &Restoration{Attempt: domain.Attempt{Claim: "founder", Instance: nodeNamed("founder")}}})
	if task := f.task(2); task.Status != domain.TaskFailed || !strings.Contains(task.Reason, "may or may not have run") {
		t.Errorf("the task is %+v", task)
	}
	same(f, "the unit's tasks", len(f.unit("web/0").Unit.Tasks), 0)
}

func TestAUnitHasBoundedTasks(t *testing.T) {
	f := newActionFixture(t)
	for range domain.MaxUnitTasks {
		must(f, runBackup("web/0"))
	}
	refused(f, runBackup("web/1", "web/0"), "already has 100 tasks")
	same(f, "the other unit's tasks", len(f.unit("web/1").Unit.Tasks), 0)
}

func TestFinishedOperationsArePruned(t *testing.T) {
	large := actionvalues.JSON(`{"a":"` + strings.Repeat("x", domain.MaxActionParams-1024) + `"}`)
	for params, kept := range map[actionvalues.JSON]int{"": domain.KeptOperations, large: domain.KeptOperationBytes / domain.MaxActionParams} {
		f := newActionFixture(t)
		unfinished, run := must(f, runBackup("web/1")), runBackup("web/0")
		run.Params = params
		for range kept + 2 {
			must(f, CancelTasks{Model: fixtureModel, Operation: must(f, run)})
		}
		must(f, run)
		left := f.operations()
		same(f, "the count", len(left), kept+2)
		same(f, "the oldest two", []domain.OperationID{left[kept+1].ID, left[kept].ID}, []domain.OperationID{unfinished, 7})
	}
}

func TestARepeatedRequestEnqueuesOnce(t *testing.T) {
	f := newActionFixture(t)
	for range 2 {
		if id, err := DoFor(t.Context(), f, Origin{User: domain.AdminUser, Request: "request"}, runBackup("web/0")); id != 1 || err != nil {
			t.Fatalf("got operation %d, %v", id, err)
		}
	}
	same(f, "the unit's tasks", len(f.unit("web/0").Unit.Tasks), 1)
}

func TestADyingMachineNamesTheActionThatItWaitsFor(t *testing.T) {
	f := newActionFixture(t)
	must(f, runBackup("web/1"))
	must(f, f.startTask("web/1", 2))
	must(f, removeUnits("web/1"))
	must(f, ReapMachines{Machines: []domain.MachineKey{keyOf("2")}})
	wait := func() string { return f.machine("2").Obstacle.Message }
	if !strings.Contains(wait(), `action "backup" of unit web/1 to end; to stop it, run "muster cancel-task -m controller 2"`) {
		t.Errorf("while the action runs: %s", wait())
	}
	must(f, f.endTask("web/1", domain.TaskResult{ID: 2, Status: domain.TaskCompleted}))
	same(f, "the wait once it has ended", wait(), "waiting for its units to go: web/1")
}

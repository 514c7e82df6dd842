package store

import "github.com/muster-ha/muster/internal/core/domain"

// operations plays actions in two models. One's are left for its destruction to remove, and the other's stay to the end.
func (w *logWriter) operations() {
	for _, model := range []domain.ModelUUID{prodModel, fixtureModel} {
		deploy := Deploy{
			Application: domain.ApplicationKey{Model: model, Name: "chores"}, UUID: domain.ApplicationUUID("chores-" + model), Count: 1,
			Charm: webCharm("chores", withBackup), Revision: domain.CharmRevision{Origin: domain.LocalCharm},
		}
		if model == fixtureModel {
			deploy.Placements = parsePlacements(w.fixture, "0")
		}
		machine := domain.MachineKey{Model: model, ID: operator(w, deploy).Units[0].Machine}
		if model == prodModel {
			w.start(machine, "chores")
		}
		claim := w.record(machine).Claim
		system(w, BeginUnit{Claim: claim, Unit: "chores/0", Incarnation: "a"})
		run := RunAction{Model: model, Units: []domain.UnitName{"chores/0"}, Action: "backup", Params: `{"to":"s3"}`}
		for range 3 {
			operator(w, run)
		}
		system(w, StartTask{Claim: claim, Unit: "chores/0", Incarnation: "a", Task: 2, Attempt: "first"})
		system(w, LogTask{Claim: claim, Unit: "chores/0", Task: 2, Text: "half way"})
		system(w, CommitHook{Claim: claim, Commit: domain.HookCommit{Unit: "chores/0", Incarnation: "a", Number: 1, Task: &domain.TaskResult{
			ID: 2, Status: domain.TaskCompleted, Output: domain.TaskOutput{ExitCode: new(0), Results: `{"size":"1"}`, Stdout: "done\n"},
		}}})
		operator(w, CancelTasks{Model: model, Operation: 3})
		run.Action = "restore"
		mistake(w, run)
	}
}

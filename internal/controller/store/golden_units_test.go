package store

import (
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// applications plays an application's life. It leaves units for the destruction of the model to remove.
func (w *logWriter) applications() {
	key := domain.ApplicationKey{Model: prodModel, Name: "web"}
	deploy := Deploy{
		Application: key, UUID: "web-uuid", Charm: webCharm("one"), Count: 2, Trust: true,
		Revision: domain.CharmRevision{Origin: domain.LocalCharm, Resources: map[string]domain.Resource{"site": {SHA256: "site", Size: 2}}},
		Config:   charm.Config{"port": "+80"}, Bindings: domain.Bindings{"website": "ha"}, Constraints: parseConstraints(w.fixture, "mem=2G"),
	}
	machine := inProd(operator(w, deploy).Units[0].Machine)
	mistake(w, deploy)
	claim := w.start(machine, "web")
	operator(w, AddUnits{Application: key, Count: 1, Placements: parsePlacements(w.fixture, "web")})
	operator(w, Configure{Application: key, Set: charm.Config{"greeting": "hello"}, Reset: []string{"port"}})
	system(w, BeginUnit{Claim: claim, Unit: "web/0", Incarnation: "a"})
	system(w, BeginUnit{Claim: claim, Unit: "web/2", Incarnation: "b"})

	install := &domain.RunningHook{Hook: domain.Hook{Kind: domain.Install}}
	system(w, ReportUnit{Claim: claim, Report: domain.UnitReport{
		Unit: "web/0", Incarnation: "a", Number: domain.ReportNumber{Hook: 1, Sequence: 1}, Running: install,
		Changes: domain.UnitChanges{Workload: active("up"), LeaderEpoch: 1, LeaderSettings: map[string]*string{"k": new("v")}, ApplicationStatus: active("")},
	}})
	system(w, CommitHook{Claim: claim, Commit: domain.HookCommit{
		Unit: "web/0", Incarnation: "a", Number: 1, Ran: install, Failure: &domain.HookFailure{Hook: install.Hook, Number: 1, Tries: 1, ExitCode: 2, Output: []string{"no"}},
	}})
	operator(w, Resolve{Model: prodModel, Serial: "serial"})
	system(w, CommitHook{Claim: claim, Commit: domain.HookCommit{
		Unit: "web/0", Incarnation: "a", Number: 2, Ran: install, Progress: domain.UnitProgress{Installed: true}, Resolved: "serial", Resign: true,
		Changes: domain.UnitChanges{
			WorkloadVersion: new("1.0"), Ports: &[]domain.OpenPort{{Range: "80/tcp"}}, State: map[string]*string{"k": new("v")}, AddStorage: map[string]int{"data": 1},
		},
	}})
	system(w, MoveLead{Application: key, UUID: "web-uuid", Epoch: 2, To: "web/2"})

	operator(w, RefreshApplication{Application: key, Charm: webCharm("two"), Revision: deploy.Revision, Batch: 1, BatchTimeout: time.Minute})
	system(w, AdvanceRefresh{Application: key, Units: []domain.UnitName{"web/0"}})
	system(w, StopRefresh{Application: key, Round: 1, Reason: "unit web/0 is blocked"})

	mistake(w, RemoveMachines{Model: prodModel, IDs: []domain.MachineID{machine.ID}})
	operator(w, RemoveUnits{Model: prodModel, Units: []domain.UnitName{"web/1", "web/2"}, DestroyStorage: true})
	system(w, FinishUnit{Claim: claim, Unit: "web/2"})
	system(w, ReapUnits{Units: []domain.UnitKey{{Model: prodModel, Name: "web/1"}}})

	// This one stays to the end, so that its rows are in the golden file.
	deploy.Application.Model, deploy.Count, deploy.Placements = fixtureModel, 1, parsePlacements(w.fixture, "0")
	operator(w, deploy)
}

package store

import "github.com/muster-ha/muster/internal/core/domain"

// relations plays the life of relations on the controller's machine, where web/0 is. It leaves one, with a subordinate and data.
func (w *logWriter) relations() {
	operator(w, deployCharm(logsCharm(), 0))
	operator(w, deployCharm(balancerCharm(), 0))
	mistake(w, integrate("web", "web"))
	ids := []domain.RelationID{operator(w, integrate("web", "logs")).Relation.Key.ID, operator(w, integrate("balancer", "web")).Relation.Key.ID}
	claim := w.unit("web/0").Machine.Claim
	system(w, BeginUnit{Claim: claim, Unit: "web/0", Incarnation: "c"})
	system(w, CommitHook{Claim: claim, Commit: domain.HookCommit{
		Unit: "web/0", Incarnation: "c", Number: 1,
		Progress: domain.UnitProgress{Installed: true, Relations: map[domain.RelationID]domain.RelationProgress{ids[0]: {}, ids[1]: {}}},
		Changes: domain.UnitChanges{LeaderEpoch: 1, Relations: map[domain.RelationID]domain.RelationChanges{
			ids[0]: {Unit: settings{"k": new("unit")}, Application: settings{"k": new("application")}},
		}},
	}})
	operator(w, RemoveRelation{Model: fixtureModel, ID: &ids[1], Force: true})
	system(w, ReapRelations{Relations: []domain.RelationKey{{Model: fixtureModel, ID: ids[1]}}})
	operator(w, Expose{Application: web, Endpoints: []string{"website"}, To: domain.ExposedTo{CIDRs: []string{"10.0.0.0/8"}}})
}

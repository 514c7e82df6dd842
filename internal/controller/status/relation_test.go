package status

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

var changedForDB = domain.Hook{Kind: domain.RelationChanged, Relation: domain.RelationEvent{ID: 3, Endpoint: "db", RemoteApplication: "db", RemoteUnit: "db/1"}}

// related gives web a relation whose remote end's data is at sequence 5. A dying one waits for all web's units.
func related(life domain.Life) step {
	return func(s *scene) {
		relation := domain.Relation{Key: domain.RelationKey{ID: 3}, Life: life, Ends: []domain.RelationEnd{
			{EndpointRef: domain.EndpointRef{Application: "db", Name: "server"}}, {EndpointRef: domain.EndpointRef{Application: "web", Name: "db"}},
		}}
		s.Relations = map[domain.ApplicationName][]domain.Relation{"web": {relation}}
		s.UnitRelations = map[domain.UnitName][]domain.UnitRelation{"web/0": {{Relation: relation, Latest: 5}}}
		s.Leaving = map[domain.RelationID][]domain.Unit{3: s.Units}
	}
}

func hasSeen(sequence domain.RelationSequence) step {
	return onUnit(func(u *domain.Unit) {
		u.Progress.Relations = map[domain.RelationID]domain.RelationProgress{3: {Seen: &sequence}}
	})
}

func TestAUnitNamesTheRelationThatItOwesHooks(t *testing.T) {
	running := onUnit(func(u *domain.Unit) { u.Running = &domain.RunningHook{Hook: changedForDB, Since: noon} })
	failed := onUnit(func(u *domain.Unit) { u.Failure = &domain.HookFailure{Hook: changedForDB, ExitCode: 3, At: noon} })
	const relation = "relation 3 (db:server web:db)"
	for name, test := range map[string]struct {
		steps          []step
		agent, waiting string
	}{
		"new":        {nil, "entering " + relation, "entering " + relation},
		"behind":     {[]step{hasSeen(4)}, "catching up in " + relation, "catching up in " + relation},
		"up to date": {[]step{hasSeen(5)}, "", ""},
		"leaving":    {[]step{hasSeen(5), related(domain.Dying)}, "leaving " + relation, "leaving " + relation},
		"running": {[]step{hasSeen(4), running}, "running db-relation-changed hook for db/1",
			"catching up in " + relation + "; waiting for the db-relation-changed hook for db/1, which has been running since"},
		"failed": {[]step{hasSeen(4), failed}, "", `hook failed: "db-relation-changed" for db/1 (exit code 3)`},
	} {
		unit := newScene(1, append([]step{caughtUp, related(domain.Alive)}, test.steps...)...).application().GetUnits()[0]
		if unit.GetAgent().GetMessage() != test.agent || !strings.HasPrefix(unit.GetWaiting(), test.waiting) || unit.GetSettled() != (test.waiting == "") {
			t.Errorf("%s: got %v", name, unit)
		}
	}
}

func TestADyingRelationNamesTheUnitThatHoldsIt(t *testing.T) {
	secondFails := func(s *scene) { s.Units[1].Failure = &domain.HookFailure{Hook: changedForDB} }
	secondActs := func(s *scene) {
		s.Units[1].Tasks = []domain.UnitTask{{ID: 2, Action: "backup", Status: domain.TaskRunning}}
	}
	for want, steps := range map[string][]step{
		"web/1, which is running action backup. To stop that: muster cancel-task":                                                                      {secondActs},
		"waiting for 2 units, among them web/0, which has yet to run its db-relation-broken hook. To wait for no hook: muster remove-relation --force": nil,
		"web/1, whose db-relation-changed hook for db/1 has failed. To try it again: muster resolved":                                                  {runs(domain.Start), secondFails},
		"web/0, in its start hook, which has been running since":                                                                                       {runs(domain.Start)},
		"web/0, but the agent of machine 4 is down":                                                                                                    {secondFails, agentDown},
	} {
		s := newScene(2, append([]step{caughtUp, related(domain.Dying)}, steps...)...)
		if got := s.application().GetRelations()[0].GetWaiting(); !strings.Contains(got, want) {
			t.Errorf("got %q; want %q in it", got, want)
		}
	}
}

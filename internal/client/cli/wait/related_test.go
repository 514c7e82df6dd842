package wait

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func beside(principal string) unitOption { return func(u *musterv1.Unit) { u.Principal = principal } }

func allocating(u *musterv1.Unit) {
	u.Agent = &musterv1.UnitAgentStatus{State: musterv1.UnitAgentState_UNIT_AGENT_STATE_ALLOCATING}
}

var (
	webToBalancer  = relationOf(0, false, "web", "balancer")
	webToLogs      = relationOf(1, true, "web", "logs")
	modelRelations = []*musterv1.Relation{
		webToBalancer, webToLogs, relationOf(2, true, "db", "logs"), relationOf(3, false, "logs", "archive"),
		relationOf(4, false, "balancer", "dns"), relationOf(5, false, "db"),
	}
)

func relationOf(id int64, containerScoped bool, applications ...string) *musterv1.Relation {
	relation := &musterv1.Relation{Id: id, Life: musterv1.Life_LIFE_ALIVE, ContainerScoped: containerScoped, Waiting: "its reason"}
	for _, name := range applications {
		relation.Ends = append(relation.Ends, &musterv1.RelationEnd{Application: name, Endpoint: "e"})
	}
	return relation
}

// relatedModel has modelRelations. Its units are settled, except those that are given options.
func relatedModel(options map[string][]unitOption) (applications []*musterv1.Application) {
	for name, principals := range map[string][]string{"web": {""}, "db": {"", ""}, "balancer": {""}, "dns": {""}, "archive": {""}, "logs": {"web/0", "db/0"}} {
		application := &musterv1.Application{Name: name, Life: musterv1.Life_LIFE_ALIVE, Subordinate: principals[0] != ""}
		for number, principal := range principals {
			unit := &musterv1.Unit{Name: fmt.Sprintf("%s/%d", name, number), Life: musterv1.Life_LIFE_ALIVE}
			given, isUnsettled := options[unit.GetName()]
			for _, option := range append(given, beside(principal)) {
				option(unit)
			}
			unit.Settled = !isUnsettled
			application.Units = append(application.Units, unit)
		}
		for _, relation := range modelRelations {
			if ends := applicationsIn(relation); ends[0] == name || ends[len(ends)-1] == name {
				application.Relations = append(application.Relations, relation)
			}
		}
		applications = append(applications, application)
	}
	return applications
}

func outcome(verdict Verdict) State {
	switch {
	case verdict.has(Failed):
		return Failed
	case verdict.has(Waiting):
		return Waiting
	}
	return Reached
}

func TestWhichRelatedUnitsAChangeWaitsFor(t *testing.T) {
	for name, test := range map[string]struct {
		changed, unit string
		before, now   []unitOption
		want          State
	}{
		"one at the other end":                  {"web/0", "balancer/0", nil, is(), Waiting},
		"whose hook then fails":                 {"web/0", "balancer/0", nil, is(failedAt(1)), Failed},
		"not one that was in error":             {"web/0", "balancer/0", is(failedAt(1)), is(failedAt(2), retried), Reached},
		"unless it has recovered":               {"web/0", "balancer/0", is(failedAt(1)), is(), Waiting},
		"not one whose machine is down":         {"web/0", "balancer/0", nil, is(lost), Reached},
		"not one whose machine failed":          {"web/0", "balancer/0", nil, is(machineFailed), Reached},
		"not one that has not started":          {"web/0", "balancer/0", nil, is(allocating), Reached},
		"not one that is being removed":         {"web/0", "balancer/0", nil, is(unitDying), Reached},
		"not one that is two relations away":    {"web/0", "dns/0", nil, is(), Reached},
		"a new subordinate":                     {"web/0", "logs/0", nil, is(allocating), Waiting},
		"not another application's subordinate": {"web/0", "logs/1", nil, is(), Reached},
		"not that one's principal":              {"web/0", "db/0", nil, is(), Reached},
		"one that is related to a subordinate":  {"web/0", "archive/0", nil, is(), Waiting},
		"a subordinate's principal":             {"logs/0", "web/0", nil, is(), Waiting},
		"a peer":                                {"db/0", "db/1", nil, is(), Waiting},
	} {
		changed := []string{test.changed}
		seen := relatedModel(map[string][]unitOption{test.unit: test.now})
		verdict := judgeAdded(changed, seen)
		verdict.addRelated(ApplicationsOf(changed), relatedModel(map[string][]unitOption{test.unit: test.before}), seen)
		if got := outcome(verdict); got != test.want {
			t.Errorf("%s: %s, want %s: %+v", name, got, test.want, verdict)
		}
	}
}

func TestARemovalWaitsForTheOtherEndOfARelationThatHasGone(t *testing.T) {
	seen := []*musterv1.Application{{Name: "balancer", Units: []*musterv1.Unit{{Name: "balancer/0", Life: musterv1.Life_LIFE_ALIVE}}}}
	verdict := judgeUnitsRemoved(Removal{Applications: []string{"web"}}, seen)
	verdict.addRelated([]string{"web"}, relatedModel(nil), seen)
	if got := verdict.list(Waiting); !strings.HasPrefix(got, "unit balancer/0") {
		t.Errorf("it waits for %q", got)
	}
}

func TestHowAWaitForARelationEnds(t *testing.T) {
	with := func(unit string, options ...unitOption) []*musterv1.Application {
		return relatedModel(map[string][]unitOption{unit: options})
	}
	for name, test := range map[string]struct {
		verdict Verdict
		want    State
		stalled bool
	}{
		"both ends have settled":           {judgeIntegrated(webToBalancer, nil, with("dns/0")), Reached, false},
		"an end has not started":           {judgeIntegrated(webToBalancer, nil, with("balancer/0", allocating)), Waiting, false},
		"an end was in error":              {judgeIntegrated(webToBalancer, with("web/0", failedAt(1)), with("web/0", failedAt(1))), Failed, false},
		"a subordinate elsewhere has too":  {judgeIntegrated(webToLogs, nil, with("logs/1", failedAt(1))), Reached, false},
		"the new relation is removed":      {judgeIntegrated(relationOf(9, false, "web", "db"), nil, relatedModel(nil)), Failed, false},
		"a dying relation is still there":  {judgeRelationRemoved(RelationRemoval{Relation: webToBalancer}, relatedModel(nil)), Waiting, false},
		"a unit in error holds it":         {judgeRelationRemoved(RelationRemoval{Relation: webToBalancer}, with("web/0", failedAt(1))), Waiting, true},
		"unless it is forced":              {judgeRelationRemoved(RelationRemoval{Relation: webToBalancer, Forced: true}, with("web/0", failedAt(1))), Waiting, false},
		"it has gone":                      {judgeRelationRemoved(RelationRemoval{Relation: relationOf(9, false, "web", "db")}, relatedModel(nil)), Reached, false},
		"its subordinate has not yet gone": {judgeRelationRemoved(RelationRemoval{Relation: relationOf(9, true, "web", "logs"), Units: []string{"logs/0"}}, relatedModel(nil)), Waiting, false},
	} {
		if got := outcome(test.verdict); got != test.want || (test.verdict.Stalled != "") != test.stalled {
			t.Errorf("%s: %s, want %s: %+v", name, got, test.want, test.verdict)
		}
	}
}

func TestAnEarlierErrorAtTheOtherEndDoesNotHangARemoval(t *testing.T) {
	seen := relatedModel(map[string][]unitOption{"balancer/0": is(failedAt(1))})
	dying := applicationNamed(seen, "web")
	dying.Life, dying.Units, dying.Relations = musterv1.Life_LIFE_DYING, nil, []*musterv1.Relation{webToBalancer}
	for want, before := range map[State]Before{Reached: seen, Failed: relatedModel(nil)} {
		verdict := judgeUnitsRemoved(Removal{Applications: []string{"web"}, Before: before}, seen)
		verdict.addRelated([]string{"web"}, before, seen)
		if got := outcome(verdict); got != want {
			t.Errorf("%s, want %s: %+v", got, want, verdict)
		}
	}
}

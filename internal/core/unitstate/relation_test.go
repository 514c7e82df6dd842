package unitstate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestWhateverHappensRelationHooksKeepTheirOrder(t *testing.T) {
	events := []string{
		"relate 1 db pg", "relate 1 logs sink", "relate 2 db pg2", "relate 3 ring web", "unrelate 1", "unrelate 3", "vanish 1", "vanish 2",
		"write 1 pg/0", "write 1 pg/1", "write 1 pg", "write 1 sink/0", "write 2 pg2/0", "write 3 web/1", "write 3 web/2", "write 3 web",
		"depart 1 pg/0", "depart 3 web/1", "address 10.0.0.1", "address 10.0.0.2",
		"config", "lead", "refresh", "resolved", "reboot", "pass 7m", "backup", "restore", "exec", "exec asks-for-too-much",
	}
	var hooks []string
	for _, kind := range []string{"created", "joined", "changed", "departed", "broken"} {
		hooks = append(hooks, "db-relation-"+kind, "ring-relation-"+kind)
	}
	behaviours := []string{"fails", "crashes", "is-interrupted", "reboots", "reboots-now", "asks-for-too-much", "sets-ingress"}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for _, event := range []string{"retry-hooks", "status-interval 5m", "declare db", "relate 1 db pg", "write 1 pg/0", "backup"} {
			w.apply(event)
		}
		t.Repeat(map[string]func(*rapid.T){
			"events": func(t *rapid.T) {
				for _, event := range rapid.SliceOfN(rapid.SampledFrom(events), 1, 4).Draw(t, "events") {
					w.apply(event)
				}
			},
			"fault": func(t *rapid.T) {
				w.once[rapid.SampledFrom(hooks).Draw(t, "hook")] = rapid.SampledFrom(behaviours).Draw(t, "behaviour")
			},
			"steps": func(t *rapid.T) {
				for range rapid.IntRange(1, 30).Draw(t, "steps") {
					w.step()
				}
			},
		})
		w.apply("remove")
		for range hooks {
			w.pass(time.Hour)
		}
		if !w.gone || len(w.view.Unit.Progress.Relations) > 0 {
			t.Fatalf("the unit has not gone, or is still in a relation:\n%s", strings.Join(w.log, "\n"))
		}
		checkOrder(t, w.ran)
		if problem := relationDisorder(w.ran); problem != "" {
			t.Fatalf("%s:\n%s", problem, strings.Join(w.log, "\n"))
		}
	})
}

// relationDisorder says which hook first breaks what charms are promised, if any does.
func relationDisorder(ran []domain.Hook) string {
	type relation struct {
		id     domain.RelationID
		remote domain.ApplicationName
	}
	members := map[relation]map[domain.UnitName]bool{}
	var joined domain.RelationEvent
	var installed, started, stopped bool
	for _, hook := range ran {
		event := hook.Relation
		if event.Endpoint == "" {
			installed, started, stopped = installed || hook.Kind == domain.Install, started || hook.Kind == domain.Start, stopped || hook.Kind == domain.Stop
			continue
		}
		key, unit := relation{event.ID, event.RemoteApplication}, event.RemoteUnit
		units, created := members[key]
		peer, allowed := event.RemoteApplication == "web", false
		switch hook.Kind {
		case domain.RelationCreated:
			// No hook tells of leaving a peer relation.
			allowed, members[key] = installed && (!created || peer && len(units) == 0), map[domain.UnitName]bool{}
		case domain.RelationJoined:
			if allowed = started && created && !units[unit] && unit != "web/0" && joined.Endpoint == ""; allowed {
				units[unit], joined = true, event
			}
		case domain.RelationChanged:
			allowed = started && created && (unit == "" || units[unit]) && (joined.Endpoint == "" || joined == event)
			joined = domain.RelationEvent{}
		case domain.RelationDeparted:
			allowed = units[unit] && joined.Endpoint == ""
			delete(units, unit)
		default:
			allowed = created && len(units) == 0 && !peer
			delete(members, key)
		}
		if !allowed || stopped {
			return hook.Name() + " " + string(unit) + " is out of order"
		}
	}
	for key, units := range members {
		if key.remote != "web" || len(units) > 0 {
			return "the relation with " + string(key.remote) + " was not torn down"
		}
	}
	return ""
}

func TestABusyUnitStarvesNothing(t *testing.T) {
	w := newWorld(t)
	for _, event := range []string{"status-interval 5m", "relate 1 db pg", "relate 2 logs sink", "write 1 pg/0", "write 1 pg/1", "write 2 sink/0"} {
		w.apply(event)
	}
	w.settle()
	w.ran = nil
	w.apply("write 1 pg/1")
	w.apply("write 2 sink/0")
	for range 20 {
		w.apply("write 1 pg/0")
		w.view.Now = w.view.Now.Add(time.Minute)
		w.step()
	}
	for _, unit := range []domain.UnitName{"pg/1", "sink/0"} {
		if !slices.ContainsFunc(w.ran[:3], func(hook domain.Hook) bool { return hook.Relation.RemoteUnit == unit }) {
			t.Errorf("%s had no turn among %v", unit, w.ran[:3])
		}
	}
	if !slices.Contains(w.ran, domain.Hook{Kind: domain.UpdateStatus}) {
		t.Errorf("update-status did not run in four intervals:\n%s", strings.Join(w.log, "\n"))
	}
}

func TestAUnitEntersARelationWhoseIDWasBrieflyAnothers(t *testing.T) {
	w := newWorld(t)
	after := func(steps int, events ...string) {
		for _, event := range events {
			w.apply(event)
		}
		for range steps {
			w.step()
		}
	}
	after(6, "declare db", "relate 1 db pg", "address 10.0.0.1")
	after(1, "vanish 1", "relate 1 logs sink")
	after(0, "vanish 1", "relate 1 db pg", "pass 7m")
	if _, in := w.view.Unit.Progress.Relations[1]; !in {
		t.Errorf("the unit is not in the relation:\n%s", strings.Join(w.log, "\n"))
	}
}

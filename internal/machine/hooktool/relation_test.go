package hooktool_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

// inRelations describes a hook of web/0 such as "changed pg/0", in relation 1. "command" is none.
//
// The unit is in db:1 with pg, ring:2 with its peers, site:3 with a subordinate, and db:4, which has vanished.
func (u *unit) inRelations(kind string, remote domain.UnitName) hooktool.Config {
	config := u.config()
	config.Environment.Model, config.Hook = "model-uuid", domain.Hook{}
	if kind != "command" {
		event := domain.RelationEvent{ID: 1, Endpoint: "db", RemoteApplication: "pg", RemoteUnit: remote}
		config.Hook = domain.Hook{Kind: domain.HookKind("relation-" + kind), Relation: event}
	}
	config.Assignment.Unit.Progress.Relations = map[domain.RelationID]domain.RelationProgress{1: {}, 2: {}, 3: {}}
	view := unitstate.View{UnitAssignment: config.Assignment, Related: map[domain.RelationID]*unitstate.Relation{}}
	record := unitstate.Record{Relations: map[domain.RelationID]unitstate.RelationRecord{
		4: {Endpoint: "db", Remote: "old", Units: map[domain.UnitName]domain.Stamp{"old/0": "v"}},
	}}
	add := func(id domain.RelationID, endpoint string, remote domain.ApplicationName, joined []domain.UnitName, owners ...domain.DataOwner) {
		relation := domain.Relation{Key: domain.RelationKey{ID: id}, ContainerScoped: endpoint == "site", Ends: []domain.RelationEnd{{EndpointRef: domain.EndpointRef{Application: "web", Name: endpoint}}}}
		if remote != "web" {
			relation.Ends = append(relation.Ends, domain.RelationEnd{EndpointRef: domain.EndpointRef{Application: remote, Name: "in"}})
		}
		update := domain.RelationUpdate{Relation: relation}
		for _, owner := range owners {
			unit, _ := owner.Unit()
			update.Data = append(update.Data, domain.RelationData{
				Owner: owner, Settings: map[string]string{"from": string(owner)}, Departed: owner == "pg/1", Principal: domain.ApplicationName("web").Unit(unit.Number()),
			})
		}
		known := unitstate.RelationRecord{Endpoint: endpoint, Remote: remote, Units: map[domain.UnitName]domain.Stamp{}}
		for _, unit := range joined {
			known.Units[unit] = "v"
		}
		view.Related[id], record.Relations[id] = view.Related[id].Updated(update), known
	}
	add(1, "db", "pg", []domain.UnitName{"pg/2", "pg/10"}, "pg", "pg/0", "pg/1", "pg/2", "pg/10", "web", "web/0", "web/1")
	add(2, "ring", "web", []domain.UnitName{"web/1"}, "web", "web/0", "web/1")
	add(3, "site", "agent", []domain.UnitName{"agent/0"}, "agent/0", "agent/1")
	if kind == "created" {
		delete(record.Relations, 1)
		delete(view.Unit.Progress.Relations, 1)
	}
	config.Relations = record.HookRelations(view, config.Hook)
	return config
}

func TestRelationDataPastTheLimitIsRefusedAtTheCall(t *testing.T) {
	u := &unit{input: `{"big": "` + strings.Repeat("x", domain.MaxRelationData-200) + `"}`}
	hook := hooktool.NewContext(u.inRelations("changed", "pg/2"))
	if reply := hook.Call(t.Context(), "relation-set", []string{"--file", "-"}, u); reply.ExitCode != 0 {
		t.Fatalf("data within the limit: %+v", reply)
	}
	reply := hook.Call(t.Context(), "relation-set", []string{"small=1", "more=" + strings.Repeat("x", 200)}, u)
	if reply.ExitCode != 1 || !strings.Contains(reply.Stderr, "the limit is 1 MiB") {
		t.Errorf("data past the limit: %+v", reply)
	}
	if changes, _ := hook.Outcome(true); len(changes.Relations[1].Unit) != 1 {
		t.Errorf("the hook changed %d keys; want only the first call's", len(changes.Relations[1].Unit))
	}
}

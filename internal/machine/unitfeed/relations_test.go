package unitfeed

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

func relationNews(life, owner, value string) *musterv1.UnitsUpdate {
	const ends = `[{"application":"db","name":"server"},{"application":"web","name":"db"}]`
	return &musterv1.UnitsUpdate{Relations: [][]byte{fmt.Appendf(nil,
		`{"relation":{"key":{"id":1},"life":%q,"ends":%s},"data":[{"owner":%q,"settings":{"key":%q}}]}`, life, ends, owner, value)}}
}

func TestRelationDataWakesOnlyItsReadersAndLeavesSnapshotsAlone(t *testing.T) {
	names := []domain.UnitName{"db/0", "other/0", "web/0", "web/1"}
	whole := relationNews("alive", "db/0", "first")
	whole.Complete, whole.Environment, whole.Changed = true, []byte("{}"), map[string][]byte{}
	for _, name := range names {
		whole.Changed[string(name)] = fmt.Appendf(nil, `{"unit":{"key":{"name":%q}},"relations":[1]}`, name)
	}
	whole.Changed["other/0"] = []byte("{}")
	var feed Feed
	if err := feed.Apply(whole); err != nil {
		t.Fatal(err)
	}
	before, _, _ := feed.Unit("web/0")
	for _, step := range []struct{ life, owner, wakes string }{
		{"alive", "db/0", "db/0 web/0 web/1"},
		{"alive", "db/7", "web/0 web/1"},
		{"alive", "web/1", "db/0 web/1"},
		{"alive", "web", "db/0"},
		{"dying", "web", "db/0 web/0 web/1"},
	} {
		changed := map[domain.UnitName]<-chan struct{}{}
		for _, name := range names {
			_, _, changed[name] = feed.Unit(name)
		}
		if err := feed.Apply(relationNews(step.life, step.owner, "second")); err != nil {
			t.Fatal(err)
		}
		var woken []string
		for _, name := range names {
			if closed(changed[name]) {
				woken = append(woken, string(name))
			}
		}
		if got := strings.Join(woken, " "); got != step.wakes {
			t.Errorf("%+v woke %q", step, got)
		}
	}
	read := func(unit Unit) string {
		record := unitstate.Record{Relations: map[domain.RelationID]unitstate.RelationRecord{1: {Endpoint: "db", Remote: "db"}}}
		relation, _ := record.HookRelations(unitstate.View{UnitAssignment: *unit.Assignment, Related: unit.Related}, domain.Hook{}).Find(1)
		settings, _ := relation.Settings("db/0")
		return settings["key"]
	}
	if after, _, _ := feed.Unit("web/0"); read(before) != "first" || read(after) != "second" {
		t.Errorf("the earlier snapshot has %q, and the later %q", read(before), read(after))
	}
	if other, _, _ := feed.Unit("other/0"); len(other.Related) > 0 {
		t.Errorf("a unit that is in no relation was given %v", other.Related)
	}
	if err := feed.Apply(&musterv1.UnitsUpdate{Relations: [][]byte{[]byte("{}")}}); err == nil {
		t.Error("a relation without endpoints was taken")
	}
}

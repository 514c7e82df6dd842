package unitfeed

import (
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func closed(changed <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	default:
		return false
	}
}

func TestAnUpdateWakesOnlyWhomItConcerns(t *testing.T) {
	type update = musterv1.UnitsUpdate
	units := func(encoded string, names ...string) map[string][]byte {
		changed := map[string][]byte{}
		for _, name := range names {
			changed[name] = []byte(encoded)
		}
		return changed
	}
	var feed Feed
	for _, step := range []struct {
		what                         string
		update                       *update
		refused                      bool
		wakesUnit, wakesRoster, know bool
	}{
		{what: "news before the whole", update: &update{Changed: units("{}", "web/0")}, refused: true},
		{"the whole", &update{Complete: true, Environment: []byte("{}"), Changed: units("{}", "web/0", "web/1")}, false, true, true, true},
		{what: "another unit", update: &update{Changed: units(`{"config":{}}`, "web/1")}, know: true},
		{what: "another's charm", update: &update{Changed: units(`{"unit":{"charm":{"sha256":"a"}}}`, "web/1")}, wakesRoster: true, know: true},
		{what: "the unit", update: &update{Changed: units("{}", "web/0")}, wakesUnit: true, know: true},
		{what: "the environment", update: &update{Environment: []byte("{}")}, wakesUnit: true, know: true},
		{what: "bad JSON", update: &update{Removed: []string{"web/0"}, Changed: units("{", "web/1")}, refused: true, know: true},
		{what: "a bad name", update: &update{Changed: units("{}", "../0")}, refused: true, know: true},
		{what: "detaching", wakesUnit: true, wakesRoster: true},
		{"attaching", &update{Complete: true, Environment: []byte("{}"), Changed: units("{}", "web/0")}, false, true, true, true},
		{what: "its removal", update: &update{Removed: []string{"web/0"}}, wakesUnit: true, wakesRoster: true},
	} {
		_, _, unitChanged := feed.Unit("web/0")
		_, rosterChanged := feed.Roster()
		var err error
		if step.update == nil {
			feed.Detach()
		} else {
			err = feed.Apply(step.update)
		}
		_, known, _ := feed.Unit("web/0")
		if (err != nil) != step.refused || closed(unitChanged) != step.wakesUnit || closed(rosterChanged) != step.wakesRoster || known != step.know {
			t.Errorf("%s: error %v; woke the unit %t, and the roster %t; known %t", step.what, err, closed(unitChanged), closed(rosterChanged), known)
		}
	}
	if roster, _ := feed.Roster(); roster == nil || len(roster.Units) != 0 {
		t.Errorf("a machine without units has the roster %#v", roster)
	}
}

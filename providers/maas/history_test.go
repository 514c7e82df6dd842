package maas

import (
	"net/http"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestABrokenNodeIsNotGivenBackUntilItsEventsShowWhoseItIs(t *testing.T) {
	page := func(events ...map[string]any) reply {
		return reply{Status: http.StatusOK, Body: map[string]any{"events": events}}
	}
	var chatter []map[string]any
	for id := 900; id > 700; id-- {
		chatter = append(chatter, map[string]any{"id": id, "type": "Failed to query node's BMC"})
	}
	node := recorded37(t, "13-mark-broken-keeps-owner").marked(started)
	r := configured(t, script{"named": {noNodes}, "nameless": {node.listed()}, "query": {
		{Status: http.StatusInternalServerError, Body: "database is down"},
		page(chatter...),
		page(map[string]any{"id": 9, "type": "User acquiring node", "description": "(muster)"}),
	}})
	_, err := r.Release(t.Context(), node.id(), testMark)
	wantError(t, err, plugins.Transient, "database is down")
	got, err := r.Release(t.Context(), node.id(), testMark)
	wantError(t, err, "", "")
	same(t, released, got)
	same(t, 3, len(r.sent("query")))
}

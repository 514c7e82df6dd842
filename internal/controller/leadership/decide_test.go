package leadership_test

import (
	"testing"

	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestWhoLeadsNext(t *testing.T) {
	const stays = "stays"
	agents := presence.Snapshot{States: map[domain.MachineID]presence.State{
		"up": presence.Attached, "expected": presence.Expected, "missing": presence.Missing, "absent": presence.Absent,
	}}
	type candidates = []store.LeadCandidate
	on := func(machine domain.MachineID) store.Lead { return store.Lead{Leader: "web/0", Machine: machine} }
	healthy := candidates{{Unit: "web/1", Machine: "expected"}, {Unit: "web/2", Machine: "up"}, {Unit: "web/10", Machine: "up"}}
	failed := candidates{{Unit: "web/1", Machine: "up", InError: true}, {Unit: "web/2", Machine: "up", InError: true}}
	for name, test := range map[string]struct {
		lead       store.Lead
		closed     bool
		candidates candidates
		want       domain.UnitName
	}{
		"attached":                       {lead: on("up"), candidates: healthy, want: stays},
		"may yet attach":                 {lead: on("expected"), candidates: healthy, want: stays},
		"missing":                        {lead: on("missing"), candidates: healthy, want: "web/2"},
		"absent":                         {lead: on("absent"), candidates: healthy, want: "web/2"},
		"gone":                           {lead: on(""), candidates: healthy, want: "web/2"},
		"none":                           {candidates: healthy, want: "web/2"},
		"none, and no candidate":         {closed: true, want: stays},
		"down, and no candidate":         {lead: on("absent"), candidates: healthy[:1], want: stays},
		"gone, and no candidate":         {lead: on(""), want: ""},
		"a healthy unit comes first":     {candidates: append(failed[:1:1], healthy[2]), want: "web/10"},
		"all in error":                   {candidates: failed, want: "web/1"},
		"back after a move was proposed": {lead: on("up"), closed: true, candidates: candidates{{Unit: "web/0", Machine: "up"}}, want: ""},
	} {
		got := domain.UnitName(stays)
		if to, due := leadership.Successor(test.lead, test.closed, test.candidates, agents); due && leadership.Vacant(test.lead, test.closed, agents) {
			got = to
		}
		if got != test.want {
			t.Errorf("%s: got %q; want %q", name, got, test.want)
		}
	}
}

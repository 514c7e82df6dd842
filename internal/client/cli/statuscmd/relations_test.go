package statuscmd

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/statusfilter"
)

func withRelations(t *testing.T) report { return reportFrom(t, "relations-response.json") }

func TestStatusFormatsWithRelations(t *testing.T) {
	r := withRelations(t)
	r.allRelations = true
	for _, format := range []string{"tabular", "yaml", "line"} {
		golden(t, "relations-"+format, statusFormats()[format], r)
	}
}

func TestADyingRelationIsShownUnasked(t *testing.T) {
	if shown := withRelations(t).tabledRelations(); len(shown) != 1 || shown[0].GetId() != 2 {
		t.Errorf("got %v, want only relation 2", shown)
	}
}

func TestASubordinateIsSelectedWithItsPrincipal(t *testing.T) {
	for pattern, want := range map[string]string{
		"web/0":       "logs/1 web/0",
		"logs/leader": "logs/0 web/1",
		"web":         "logs/0 logs/1 web/0 web/1",
		"db":          "db/0",
	} {
		r := withRelations(t)
		statusfilter.Selectors{pattern}.Apply(r.StatusResponse)
		if got := strings.Join(lists.Map(r.units(), (*musterv1.Unit).GetName), " "); got != want {
			t.Errorf("%s selects %s, want %s", pattern, got, want)
		}
	}
}

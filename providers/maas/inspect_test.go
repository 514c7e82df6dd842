package maas

import (
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestOnlyMAASSaysThatANodeIsGone(t *testing.T) {
	deployed := recorded(t, "57-read-deployed")
	for name, c := range map[string]struct {
		node, byID reply
		kind       plugins.Kind
	}{
		"deleted":                  {recorded(t, "18-404-read"), noNodes, plugins.NotFound},
		"hidden from our user":     {recorded(t, "19-403-read-other-owner"), noNodes, plugins.NotFound},
		"another user's":           {deployed.marked().with("owner", "other"), noNodes, plugins.NotFound},
		"free":                     {deployed.with("owner", nil).with("status", 4), noNodes, plugins.NotFound},
		"under another agent name": {deployed, deployed.listed(), plugins.NotFound},
		"ours, and in no listing":  {deployed.marked(), noNodes, plugins.Transient},
		"unmarked, in no listing":  {deployed, noNodes, plugins.Transient},
		"only filters are empty":   {deployed.marked(), deployed.marked().listed(), plugins.Transient},
		"a proxy's 404":            {reply{Status: 404, Body: "<html>nginx</html>"}, noNodes, plugins.Transient},
		"a proxy's 403":            {reply{Status: 403, Body: "<html>nginx</html>"}, noNodes, plugins.Unauthorised},
		"an empty list for a node": {noNodes, noNodes, plugins.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{"named": {noNodes}, "nameless": {noNodes}, "machines": {c.byID}, "node": {c.node}})
			_, err := r.Inspect(t.Context(), deployed.id(), testMark.Claim)
			wantError(t, err, c.kind, "")
			progress, _ := r.Release(t.Context(), deployed.id(), testMark)
			same(t, c.kind == plugins.NotFound, progress.Done)
		})
	}
}

func TestListingsThatRecoverDuringACallAreAskedAgain(t *testing.T) {
	deployed := recorded(t, "57-read-deployed")
	r := configured(t, script{"named": {noNodes, deployed.listed()}, "nameless": {noNodes}, "machines": {deployed.listed()}, "node": {deployed}})
	got, err := r.Inspect(t.Context(), deployed.id(), testMark.Claim)
	wantError(t, err, "", "")
	same(t, deployed.id(), got.ID)
}

func TestAReleaseErasesInFullOnlyWhereThatWasOrdered(t *testing.T) {
	deployed := recorded(t, "57-read-deployed")
	for name, c := range map[string]struct {
		node reply
		want [3]string
	}{
		"ordered":     {deployed.marked(releasing, erase), [3]string{"true", "true", "false"}},
		"not ordered": {node: deployed.marked(releasing)},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{"named": {c.node.listed()}, "release": {recorded(t, "51-release-already-ready")}})
			_, err := r.Release(t.Context(), deployed.id(), testMark)
			wantError(t, err, "", "")
			form := r.sent("release")[0]
			same(t, c.want, [3]string{form.Get("erase"), form.Get("secure_erase"), form.Get("quick_erase")})
		})
	}
}

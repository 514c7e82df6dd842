package maas

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func TestReleaseNeedsProof(t *testing.T) {
	deployed := recorded(t, "57-read-deployed")
	for name, c := range map[string]struct {
		named, nameless reply
		releases        int
		done            bool
	}{
		"name alone":                  {deployed.listed(), noNodes, 1, false},
		"name under another user":     {deployed.marked().with("owner", "other").listed(), noNodes, 0, true},
		"locked":                      {deployed.with("locked", true).listed(), noNodes, 0, false},
		"release that fell back":      {noNodes, deployed.marked(releasing).listed(), 1, false},
		"release that failed":         {noNodes, deployed.marked().with("status", 13).listed(), 1, false},
		"release in an unknown state": {noNodes, deployed.marked().with("status", 99).listed(), 0, false},
		"mark left on a new tenancy":  {noNodes, deployed.marked(started).listed(), 0, true},
		"mark left on another user's": {noNodes, deployed.marked(releasing).with("owner", "other").listed(), 0, true},
		"someone's failed release":    {noNodes, deployed.with("status", 13).listed(), 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {c.named}, "nameless": {c.nameless}, "machines": {c.nameless},
				"release": {recorded(t, "49-release-failed-deployment")}, "set_workload_annotations": {deployed.marked()},
			})
			got, err := r.Release(t.Context(), deployed.id(), testMark)
			wantError(t, err, "", "")
			same(t, c.releases, len(r.sent("release")))
			same(t, c.done, got.Done)
		})
	}
}

func TestOnlyASurrenderReleasesAnAdoptedNode(t *testing.T) {
	node := recorded(t, "57-read-deployed").marked(adopted)
	for name, c := range map[string]struct {
		node     reply
		tenure   plugins.Tenure
		releases int
		done     bool
	}{
		"adopted":                   {node, plugins.Adopted, 0, true},
		"a caller that is unaware":  {node, plugins.Acquired, 0, true},
		"a tenure from the future":  {node, "leased", 0, true},
		"locked":                    {node.with("locked", true), plugins.Adopted, 0, false},
		"surrendered":               {node, plugins.Surrendered, 1, false},
		"now another user's":        {node.with("owner", "other"), plugins.Surrendered, 0, true},
		"mark left on a deployment": {node.with("status", 9), plugins.Surrendered, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {noNodes}, "nameless": {noNodes}, "machines": {c.node.listed()}, "node": {c.node},
				"release": {recorded(t, "49-release-failed-deployment")}, "set_workload_annotations": {node},
			})
			mark := testMark
			mark.Tenure = c.tenure
			got, err := r.Release(t.Context(), node.id(), mark)
			wantError(t, err, "", "")
			same(t, c.releases, len(r.sent("release")))
			same(t, c.done, got.Done)
		})
	}
}

func TestAnAdoptedNodeIsSparedThoughItsAnnotationsAreGone(t *testing.T) {
	node := recorded(t, "57-read-deployed")
	r := configured(t, script{"named": {node.listed()}, "set_workload_annotations": {node}})
	mark := testMark
	mark.Tenure = plugins.Adopted
	got, err := r.Release(t.Context(), node.id(), mark)
	wantError(t, err, "", "")
	same(t, released, got)
	same(t, 0, len(r.sent("release")))
}

func TestListKeepsANodeWhoseMarkIsDamaged(t *testing.T) {
	damaged := recorded(t, "57-read-deployed").with("workload_annotations", map[string]string{keyCluster: "cluster", keyGeneration: "two"})
	got, err := configured(t, script{"owned": {damaged.listed()}, "nameless": {noNodes}}).List(t.Context(), "cluster")
	if err != nil || len(got) != 1 || got[0].State != plugins.StateUnknown || got[0].Mark != (plugins.Mark{}) {
		t.Fatalf("got %+v, %v; want one unknown instance without a mark", got, err)
	}
}

func TestFailedListIsNeverAnEmptyOne(t *testing.T) {
	for _, bad := range []reply{recorded(t, "04-400-no-credentials-on-list"), recorded(t, "16-400-list-unknown-parameter"), {Status: 200, Body: "null"}} {
		r := configured(t, script{"owned": {bad}, "named": {bad}})
		_, err := r.List(t.Context(), "cluster")
		wantError(t, err, plugins.Transient, "listing nodes")
		_, err = r.Release(t.Context(), "c8rhrw", testMark)
		wantError(t, err, plugins.Transient, "listing nodes")
	}
}

func TestListDropsAMarkLeftOnAnotherAllocation(t *testing.T) {
	stale := recorded(t, "57-read-deployed").marked(started)
	byHand := configured(t, script{"owned": {stale.listed()}, "nameless": {stale.listed()}})
	listed, err := byHand.List(t.Context(), "cluster")
	wantError(t, err, "", "")
	same(t, nil, listed)

	// Under another agent_name it takes a Release to notice, and time to be sure.
	byTool := configured(t, script{"owned": {stale.listed()}, "named": {noNodes}, "nameless": {noNodes}, "machines": {stale.listed()}, "node": {stale}})
	progress, err := byTool.Release(t.Context(), stale.id(), testMark)
	wantError(t, err, "", "")
	same(t, false, progress.Done)
	byTool.memory.contradicted.Store(nodeClaim{api.SystemID(stale.id()), testMark.Claim}, time.Now().Add(-staleMarkTime))
	progress, err = byTool.Release(t.Context(), stale.id(), testMark)
	wantError(t, err, "", "")
	same(t, released, progress)
	listed, err = byTool.List(t.Context(), "cluster")
	wantError(t, err, "", "")
	same(t, nil, listed)
}

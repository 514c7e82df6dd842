package trust

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// toldOfUnits attaches as a machine whose agent has stopped, and returns the first update about its units.
func toldOfUnits(t *testing.T, as caller) *musterv1.UnitsUpdate {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: as.tls.Clone(), ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	client := musterv1connect.NewAgentServiceClient(&http.Client{Transport: transport}, "https://"+as.address)
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel()
	stream := must(client.Attach(ctx, &musterv1.AttachRequest{RunsUnits: true}))
	for stream.Receive() {
		if update := stream.Msg().GetUnits(); update != nil {
			return update
		}
	}
	t.Fatalf("the stream ended with no word of the machine's units: %v", stream.Err())
	return nil
}

func TestAMachineReachesOnlyItsOwnRelationData(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ours")
	ours := adminPapers(t, c)
	// Each unit writes "of-web/0." and the like, and each leader "of-web.".
	writer := testcharm.Files{"dispatch": `#!/bin/sh
case $JUJU_HOOK_NAME in *-relation-created)
	relation-set word="of-$JUJU_UNIT_NAME."
	if [ $(is-leader) = True ]; then relation-set --app word="of-${JUJU_UNIT_NAME%/*}."; fi
esac
`}
	for name, metadata := range map[string]string{"db": "provides: {server: sql}", "web": "requires: {db: sql}", "shop": "requires: {db: sql}"} {
		c.MustRun(t, "deploy", testcharm.Named(name).WithMetadata(metadata).With(writer).Archive(t), "--to", "0", "--wait")
	}
	c.MustRun(t, "add-unit", "web", "--wait")
	c.MustRun(t, "integrate", "web", "db", "--wait")
	c.MustRun(t, "integrate", "shop", "db", "--wait")
	node := c.Node(t, "1")
	follower := ours.as(agentPapers(t, node))
	node.PowerCut(t)
	update := toldOfUnits(t, follower)
	dataOf := func(who caller, unit string) string {
		return who.call(t, "RelationService/GetRelationData", `{"model": "controller", "unit": "`+unit+`"}`).want(t, "reading data", succeeded).body
	}
	wantOnly := func(t *testing.T, text string, owners ...string) {
		t.Helper()
		for _, owner := range owners {
			if err := holds(text, "of-"+owner+"."); err != nil {
				t.Error(err)
			}
		}
		if strings.Count(text, `"of-`) != len(owners) {
			t.Errorf("there is data of more than %v in %s", owners, text)
		}
	}

	t.Run("its stream has only what its unit may read", func(t *testing.T) {
		wantOnly(t, string(bytes.Join(update.GetRelations(), nil)), "db", "db/0", "web/1")
	})
	t.Run("it writes only its unit's data", func(t *testing.T) {
		var told struct {
			Unit struct {
				Incarnation string
				Progress    json.RawMessage
			}
		}
		if err := json.Unmarshal(update.GetChanged()["web/1"], &told); err != nil {
			t.Fatal(err)
		}
		number := 1000
		commit := func(unit, changes string) answer {
			number++
			content := fmt.Sprintf(`{"unit": %q, "incarnation": %q, "number": %d, "progress": %s, "changes": %s}`, unit, told.Unit.Incarnation, number, told.Unit.Progress, changes)
			return follower.call(t, "UnitService/CommitHook", string(must(json.Marshal(map[string][]byte{"commit": []byte(content)}))))
		}
		commit("web/0", `{"relations": {"0": {"unit": {"word": "wrong"}}}}`).want(t, "another unit's", notFound)
		for _, epoch := range []string{"0", "1"} {
			if got := commit("web/1", `{"leader-epoch": `+epoch+`, "relations": {"0": {"application": {"word": "wrong"}}}}`); got.Code == succeeded {
				t.Errorf("the application's data was taken from a follower, in epoch %s", epoch)
			}
		}
		// A write to another application's relation is refused or dropped; either way it must not be stored.
		commit("web/1", `{"relations": {"1": {"unit": {"word": "wrong"}}}}`)
		commit("web/1", `{"relations": {"0": {"unit": {"word": "`+strings.Repeat("x", 1<<20)+`"}}}}`).want(t, "too much", invalid)
		commit("web/1", `{"relations": {"0": {"unit": {"more": "right"}}}}`).want(t, "its own", succeeded)
		if seen := dataOf(ours.as(ours), "db/0"); strings.Contains(seen, "wrong") || !strings.Contains(seen, "right") {
			t.Errorf("db/0 sees %s", seen)
		}
	})
	t.Run("a read-only user sees keys, and no values", func(t *testing.T) {
		wantOnly(t, dataOf(ours.as(ours), "web/0"), "db", "db/0", "web/0")
		seen := dataOf(userRoles(t, c, ours)[0].caller, "web/0")
		wantOnly(t, seen)
		if err := holds(seen, `"word"`); err != nil {
			t.Error(err)
		}
	})
}

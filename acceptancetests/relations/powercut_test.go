package relations

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func aRelationHookOutlivesAPowerCut(t *testing.T, m model) {
	m.MustRun(t, "add-machine")
	m.deploy(t, "db", providesSQL, "", "-n", "2", "--to", "0,0")
	m.deploy(t, "web", requiresSQL, `case $hook in *-departed | *-broken)
	echo "$(relation-ids db),$(relation-list),$(relation-list --app),${JUJU_DEPARTING_UNIT:-}" >> "$notes.left"
esac`)
	m.MustRun(t, "integrate", "web", "db", "--wait")
	web := m.during(t, "web/0", "db")
	release := m.Hold(t, "web/0", "db-relation-changed")
	begun := len(m.Hooks(t, "web/0"))
	m.inUnit(t, "db/1", "relation-set -r 0 word=late")
	harness.Eventually(t, "web/0 to begin its hook", func() error {
		if hooks := m.Hooks(t, "web/0"); !slices.Contains(hooks[begun:], "db-relation-changed") {
			return fmt.Errorf("it has begun %v", hooks)
		}
		return nil
	})

	node := m.cluster.ModelNode(t, m.name, m.cluster.ModelStatus(t, m.name).Unit("web/0").Machine)
	node.PowerCut(t)
	m.MustRun(t, "remove-relation", "web", "db")
	node.PowerOn(t)
	m.waitForText(t, `hook failed: "db-relation-changed"`, "status")
	release()
	m.MustRun(t, "resolved", "web/0", "--wait")
	web(t, "changed:db/1 departed:db/0 departed:db/1 broken:db")
	equal(t, "what its last hooks saw", m.Note(t, "web/0", "left"), "db:0,db/1,db,db/0\ndb:0,,db,db/1\n,,db,")
}

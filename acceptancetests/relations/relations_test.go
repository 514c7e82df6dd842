package relations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

const (
	providesSQL = "provides: {server: sql}"
	requiresSQL = "requires: {db: sql}"
)

// TestRelations tells each story in a model of its own, on one cluster.
func TestRelations(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "shared")
	for name, story := range map[string]func(*testing.T, model){
		"pair":         twoApplicationsExchangeData,
		"peers":        peersSeeEachOther,
		"subordinates": subordinatesFollowTheirPrincipals,
		"refusals":     refusalsListTheCandidates,
		"removal":      removalSaysWhatItWaitsFor,
		"power-cut":    aRelationHookOutlivesAPowerCut,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, addModel(t, c, name))
		})
	}
}

func twoApplicationsExchangeData(t *testing.T, m model) {
	m.deploy(t, "db", providesSQL, `if [ $hook = server-relation-created ]; then relation-set word=from-$JUJU_UNIT_NAME; fi`)
	m.deploy(t, "web", requiresSQL, "")
	const onDB, onWeb = "-r $(relation-ids server)", "-r $(relation-ids db)"

	step(t, "both sides run created, joined and changed", func(t *testing.T) {
		m.MustRun(t, "integrate", "web", "db", "--wait")
		equal(t, "the hooks of web/0", m.Note(t, "web/0", "db"), "created:db\njoined:db/0\nchanged:db/0")
		equal(t, "the hooks of db/0", m.Note(t, "db/0", "server"), "created:web\njoined:web/0\nchanged:web/0")
		equal(t, "what web/0 saw", m.wordSeen(t, "web/0", "db/0"), "from-db/0")
		says(t, m.MustRun(t, "integrate", "db:server", "web:db").Output(), "nothing changed")
		says(t, m.MustRun(t, "status", "--relations").Stdout, "db:server", "web:db", "sql")
	})
	step(t, "a write runs one hook, and a repeat none", func(t *testing.T) {
		web, db := m.during(t, "web/0", "db"), m.during(t, "db/0", "server")
		for range 2 {
			m.inUnit(t, "db/0", "relation-set "+onDB+" word='ü \"quoted\"'")
			m.settle(t, "web/0")
		}
		m.inUnit(t, "db/0", "relation-set "+onDB+" --app word=shared")
		m.settle(t, "web/0", "db/0")
		web(t, "changed:db/0 changed:db")
		db(t, "")
		equal(t, "the unit's data", m.wordSeen(t, "web/0", "db/0"), `ü "quoted"`)
		equal(t, "the application's", m.wordSeen(t, "web/0", "db"), "shared")
		says(t, m.MustRun(t, "show-unit", "web/0").Stdout, "word: shared", "db/0:", "ingress-address: "+m.cluster.ModelStatus(t, m.name).Unit("db/0").Address)
	})
	step(t, "data past the limit is refused, and the rest is kept", func(t *testing.T) {
		write := func(key string) string {
			return `(printf '` + key + `: '; head -c 600000 /dev/zero | tr '\0' x) | relation-set ` + onWeb + " --file -"
		}
		m.inUnit(t, "web/0", write("first"))
		says(t, m.MustFail(t, "exec", "--unit", "web/0", write("second")).Output(), "limit")
		equal(t, "what is left", m.inUnit(t, "db/0", "relation-get "+onDB+" first web/0 | wc -c; relation-get "+onDB+" second web/0"), "600001")
	})
	step(t, "goal-state has a unit before it joins", func(t *testing.T) {
		release := m.Hold(t, "db/1", "install")
		m.MustRun(t, "add-unit", "db", "--to", "0")
		goal := decode[struct {
			Units     map[string]any
			Relations map[string]map[string]struct{ Status string }
		}](t, m.inUnit(t, "web/0", "goal-state --format json"))
		equal(t, "the goal", fmt.Sprint(slices.Sorted(maps.Keys(goal.Units)), slices.Sorted(maps.Keys(goal.Relations["db"]))), "[web/0] [db db/0 db/1]")
		equal(t, "the units that have joined", m.inUnit(t, "web/0", "relation-list "+onWeb), "db/0")
		release()
		m.settle(t, "db/1", "web/0")
		equal(t, "the units of db", m.wantOrder(t, "web/0", "db"), "db/0 db/1")
	})
	step(t, "the application's data is the leader's, whoever that is", func(t *testing.T) {
		says(t, m.MustFail(t, "exec", "--unit", "db/1", "relation-set "+onDB+" --app word=usurped").Output(), "not the leader")
		says(t, m.MustFail(t, "exec", "--unit", "db/1", "relation-get "+onDB+" --app word db").Output(), "permission denied")
		web := m.during(t, "web/0", "db")
		m.MustRun(t, "remove-unit", "db/0", "--no-prompt", "--wait")
		m.MustRun(t, "wait-for", "unit", "db/1", "--query", "leader && settled", "--timeout", "2m")
		equal(t, "what the successor reads", m.inUnit(t, "db/1", "relation-get "+onDB+" --app word db; relation-set "+onDB+" --app word=inherited"), "shared")
		m.settle(t, "web/0")
		web(t, "departed:db/0 changed:db")
		equal(t, "the application's data", m.wordSeen(t, "web/0", "db"), "inherited")
		equal(t, "the departed unit's data", m.inUnit(t, "web/0", "relation-get "+onWeb+" word db/0"), `ü "quoted"`)
		equal(t, "those that db/0 left behind", m.wantOrder(t, "db/0", "server"), "")
		says(t, strings.Join(m.Hooks(t, "db/0"), " "), "server-relation-departed server-relation-broken stop remove")
	})
	step(t, "removing an application breaks its relation", func(t *testing.T) {
		web := m.during(t, "web/0", "db")
		m.MustRun(t, "remove-application", "db", "--no-prompt", "--wait")
		web(t, "departed:db/1 broken:db")
		equal(t, "the relations of web/0", m.inUnit(t, "web/0", "relation-ids db"), "")
		says(t, m.MustRun(t, "show-status-log", "web/0", "-n", "100").Stdout, "db-relation-broken")
	})
}

func peersSeeEachOther(t *testing.T, m model) {
	m.MustRun(t, "add-machine", "-n", "2")
	m.deploy(t, "ring", "peers: {cluster: gossip}", `if [ $hook = start ]; then relation-set -r $(relation-ids cluster) word=$JUJU_UNIT_NAME; fi`, "-n", "3", "--to", "0,0,1")
	units := []string{"ring/0", "ring/1", "ring/2"}
	leader := m.inUnit(t, "ring/leader", "relation-set -r $(relation-ids cluster) --app word=shared; echo $JUJU_UNIT_NAME")
	m.settle(t, units...)
	for i, unit := range units {
		others := slices.Delete(slices.Clone(units), i, i+1)
		equal(t, "the first hooks of "+unit, strings.Join(m.Hooks(t, unit)[:2], " "), "install cluster-relation-created")
		equal(t, "the peers of "+unit, m.wantOrder(t, unit, "cluster"), strings.Join(others, " "))
		for _, other := range others {
			equal(t, "what "+unit+" saw of "+other, m.wordSeen(t, unit, other), other)
		}
		equal(t, "what "+unit+" saw "+leader+" write", m.wordSeen(t, unit, "ring"), "shared")
	}

	says(t, m.MustFail(t, "remove-relation", "0").Stderr, "peer")
	stays := m.during(t, "ring/0", "cluster")
	m.MustRun(t, "remove-unit", "ring/2", "--no-prompt", "--wait")
	m.settle(t, "ring/0")
	stays(t, "departed:ring/2")
	equal(t, "those that ring/2 left behind", m.wantOrder(t, "ring/2", "cluster"), "")
	omits(t, m.Note(t, "ring/2", "cluster"), "broken")
}

func refusalsListTheCandidates(t *testing.T, m model) {
	for name, metadata := range map[string]string{
		"db": "provides: {server: sql, admin: sql}", "other": providesSQL, "cache": "provides: {cache: redis}", "web": "requires: {db: {interface: sql, limit: 1}}",
	} {
		m.MustRun(t, "deploy", m.Charm(name, "").WithMetadata(metadata).Archive(t), "-n", "0")
	}
	says(t, m.MustFail(t, "integrate", "web", "db").Stderr, "db:server", "db:admin", "web:db")
	says(t, m.MustFail(t, "integrate", "web", "cache").Stderr, "redis", "sql")
	says(t, m.MustFail(t, "integrate", "web", "db:nothing").Stderr, "nothing", "server")
	says(t, m.MustFail(t, "integrate", "web", "absent").Stderr, "absent", "not found")
	says(t, m.MustFail(t, "integrate", "web", "web").Stderr, "itself")
	says(t, m.MustFail(t, "remove-relation", "web", "db").Stderr, "not found")
	m.MustRun(t, "integrate", "web", "db:admin", "--wait")
	says(t, m.MustFail(t, "integrate", "web", "other").Stderr, "web:db", "limit")
	m.MustRun(t, "remove-relation", "db", "web", "--wait")
	says(t, m.MustRun(t, "integrate", "web", "other").Output(), "added relation 1")

	says(t, m.MustRun(t, "expose", "db", "--endpoints", "server", "--to-cidrs", "10.0.0.0/24").Stderr, "no firewall")
	says(t, m.MustRun(t, "show-application", "db").Stdout, "exposed: true", "10.0.0.0/24")
	m.MustRun(t, "unexpose", "db")
	says(t, m.MustRun(t, "show-application", "db").Stdout, "exposed: false")
}

package relations

import "testing"

func removalSaysWhatItWaitsFor(t *testing.T, m model) {
	m.deploy(t, "db", providesSQL, "")
	m.deploy(t, "web", requiresSQL, "", "--to", "0")

	step(t, "a failed hook names the remote unit", func(t *testing.T) {
		mend := m.Fail(t, "web/0", "db-relation-changed")
		says(t, m.MustFail(t, "integrate", "web", "db", "--wait").Stderr, `hook failed: "db-relation-changed"`)
		web := m.cluster.ModelStatus(t, m.name).Unit("web/0")
		equal(t, "the message", web.Workload.Message, `hook failed: "db-relation-changed"`)
		says(t, web.Waiting, "for db/0", "muster resolved -m removal web/0")
		mend()
		m.MustRun(t, "resolved", "web/0", "--wait")
	})
	step(t, "both sides run departed and broken", func(t *testing.T) {
		m.settle(t, "db/0")
		web, db := m.during(t, "web/0", "db"), m.during(t, "db/0", "server")
		m.MustRun(t, "remove-relation", "web", "db", "--wait")
		web(t, "departed:db/0 broken:db")
		db(t, "departed:web/0 broken:web")
	})
	step(t, "a failing hook holds the relation, and its application, until --force", func(t *testing.T) {
		m.MustRun(t, "integrate", "web", "db", "--wait")
		mend := m.Fail(t, "web/0", "db-relation-departed")
		says(t, m.MustFail(t, "remove-relation", "web", "db", "--wait").Stderr, "db-relation-departed")
		says(t, m.MustRun(t, "status", "--relations").Stdout,
			"web/0, whose db-relation-departed hook for db/0 has failed", "muster resolved --no-retry -m removal web/0", "muster remove-relation --force -m removal 1")
		says(t, m.MustFail(t, "integrate", "web", "db").Stderr, "being removed")
		m.MustRun(t, "remove-application", "db", "--no-prompt")
		m.waitForText(t, "being removed, after relation db:server web:db: waiting for web/0", "status", "--format", "json")

		m.MustRun(t, "remove-relation", "1", "--force", "--wait", "--timeout", "2m")
		omits(t, m.MustRun(t, "status", "--relations").Stdout, "db:server")
		mend()
		m.cluster.Run(t, m.aimed([]string{"resolved", "web/0"})...)
		m.settle(t, "web/0")
		equal(t, "the relations of web/0", m.inUnit(t, "web/0", "relation-ids db"), "")
	})
}

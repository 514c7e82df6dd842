package units

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func aRemovedLeaderIsSucceeded(t *testing.T, m model) {
	m.deployTogether(t, m.Charm("db", `if [ $hook = stop ]; then is-leader > "$notes.led-at-stop"; fi`), 1)
	m.MustRun(t, "add-unit", "db", "--to", "0", "--wait")
	m.inUnit(t, "db/0", "leader-set password=sesame")
	m.settle(t, "db/1")

	m.MustRun(t, "remove-unit", "db/0", "--no-prompt", "--wait")
	m.MustRun(t, "wait-for", "unit", "db/1", "--query", "leader && settled", "--timeout", "2m")
	equal(t, "db/0 led in its stop hook", m.Note(t, "db/0", "led-at-stop"), "False")
	m.wantHooks(t, "db/1", followerSetup, "leader-settings-changed leader-elected")
	equal(t, "the new leader", m.inUnit(t, "db/leader", "echo $JUJU_UNIT_NAME $(is-leader) $(leader-get password)"), "db/1 True sesame")
}

// TestUnitsOfMachinesThatAreDown spends most of its time waiting, so it is not one of the stories that queue for a turn.
func TestUnitsOfMachinesThatAreDown(t *testing.T) {
	t.Parallel()
	m := modelNamed(t, harness.New(t).Bootstrap(t, "local", "outage"), "controller")
	m.MustRun(t, "deploy", m.Charm("db", "").Archive(t), "--wait")
	m.MustRun(t, "add-unit", "db", "-n", "2", "--to", "0", "--wait")
	leader, doomed := m.nodeOf(t, "db/0"), m.nodeOf(t, "db/2")
	equal(t, "db/0 leads", m.inUnit(t, "db/0", "is-leader"), "True")
	leader.PowerCut(t)
	doomed.PowerCut(t)

	step(t, "are lost, and go without --force", func(t *testing.T) {
		unit := m.waitForUnit(t, "db/2", "to be lost", func(u harness.Unit) bool { return u.Agent.Current == "lost" })
		equal(t, "the workload", unit.Workload.Current, "unknown")
		says(t, logged(t, m.cluster.MustFail(t, "doctor")).Stdout, "db/2", "lost", "remove-unit")
		m.MustRun(t, "remove-unit", "db/2", "--no-prompt", "--wait")
		equal(t, "its instance is there", doomed.Exists(), false)
		m.wantHooks(t, "db/2", followerSetup)
	})
	step(t, "lose the lead", func(t *testing.T) {
		m.cluster.WaitFor(t, "db/1 to lead", func(s harness.Status) error {
			if leaders := s.Applications["db"].Leaders(); fmt.Sprint(leaders) != "[db/1]" {
				return fmt.Errorf("the leaders are %v", leaders)
			}
			return nil
		})
		m.settle(t, "db/1")
		m.wantHooks(t, "db/1", followerSetup, "leader-elected")
	})
	step(t, "catch up when they return", func(t *testing.T) {
		says(t, m.timesOut(t, "machine 1, which is down", "config", "db", "greeting=hello", "--wait"), "timed out", "db/0")
		leader.PowerOn(t)
		m.MustRun(t, "wait-for", "unit", "db/0", "--query", `settled && workload-message=="hello"`, "--timeout", "2m")
		equal(t, "db/0 leads", m.inUnit(t, "db/0", "is-leader"), "False")
		equal(t, "installs", m.timesRun(t, "db/0", "install"), 1)
	})
}

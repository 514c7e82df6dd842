package units

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func onlyMachinesMadeForUnitsGo(t *testing.T, m model) {
	// Machine 0 is the operator's, 1 has a unit of another application too, and 2 has only its unit.
	m.MustRun(t, "apply", file(t, "fleet.yaml", "machines:\n  spare: {count: 1}\n"))
	m.MustRun(t, "deploy", m.Charm("web", "").Archive(t), "-n", "3", "--to", "0", "--wait")
	m.MustRun(t, "deploy", m.Charm("monitor", "").Archive(t), "--to", "1", "--wait")
	emptied, before := m.nodeOf(t, "web/2"), m.status(t)

	step(t, "a machine with units is not removed", func(t *testing.T) {
		says(t, m.MustFail(t, "remove-machine", "1", "--no-prompt").Output(), "web/1", "monitor/0", "--force")
		says(t, m.MustFail(t, "apply", file(t, "fleet.yaml", "machines: {}\n"), "--prune", "--no-prompt").Output(), "web/0")
	})
	step(t, "the prompt names what is released, and no is no", func(t *testing.T) {
		declined := logged(t, m.RunWithInput(t, "n\n", "remove-application", "web"))
		equal(t, "the exit code", declined.Code, 1)
		says(t, declined.Stderr, "will remove machine 2", before.Machines["2"].InstanceID, "which stays")
		omits(t, declined.Stderr, "will remove machine 0", "will remove machine 1")
		says(t, m.MustFail(t, "remove-unit", "web/2", "web/9", "--no-prompt").Stderr, "web/9")
		says(t, m.MustRun(t, "remove-unit", "web/2", "--dry-run").Stdout, "will remove machine 2")
		for name, unit := range m.status(t).Units() {
			equal(t, "the life of "+name, unit.Agent.Life+unit.Workload.Life, "")
			equal(t, "runs of stop on "+name, m.timesRun(t, name, "stop"), 0)
		}
	})
	step(t, "yes releases that, and no more", func(t *testing.T) {
		equal(t, "the exit code", logged(t, m.RunWithInput(t, "y\n", "remove-application", "web", "--wait")).Code, 0)
		wantList(t, "machines", m.status(t).IDs(), "0", "1")
		equal(t, "the emptied instance is there", emptied.Exists(), false)
	})
	step(t, "remove-machine --force takes the units along", func(t *testing.T) {
		says(t, m.MustRun(t, "remove-machine", "1", "--force", "--no-prompt", "--wait").Output(), "monitor/0")
		equal(t, "units", len(m.status(t).Units()), 0)
	})
}

func removalSaysWhatIsInTheWay(t *testing.T, m model) {
	m.MustRun(t, "model-config", "automatically-retry-hooks=false")
	m.MustRun(t, "deploy", m.Charm("web", "").Archive(t))
	m.MustRun(t, "add-unit", "web", "-n", "2", "--to", "0,0", "--wait")
	m.settle(t, "web/0")

	step(t, "a hook that hangs", func(t *testing.T) {
		release := m.Hold(t, "web/2", "stop")
		removal := m.Start(t, "remove-unit", "web/2", "--no-prompt", "--wait")
		unit := m.waitForUnit(t, "web/2", "to show its hook", func(u harness.Unit) bool { return u.Running.Hook == "stop" })
		says(t, unit.Waiting, "being removed", "stop hook", "muster remove-unit --force")
		release()
		succeeds(t, removal)
	})
	step(t, "a hook that fails, which --force skips", func(t *testing.T) {
		m.Fail(t, "web/1", "stop")
		m.MustFail(t, "remove-unit", "web/1", "--no-prompt", "--wait")
		m.MustRun(t, "remove-unit", "web/1", "--force", "--no-prompt", "--wait")
		equal(t, "runs of remove", m.timesRun(t, "web/1", "remove"), 1)
	})
	step(t, "a hook that fails, and what it says to type", func(t *testing.T) {
		m.Fail(t, "web/0", "stop")
		node := m.nodeOf(t, "web/0")
		advice := "muster resolved --no-retry -m " + m.name + " web/0"
		says(t, m.MustFail(t, "remove-application", "web", "--no-prompt", "--wait").Stderr, `hook failed: "stop"`, "stop was told to fail", advice)
		says(t, m.MustRun(t, "status").Stdout, advice)
		says(t, m.MustFail(t, "add-unit", "web").Stderr, "being removed")
		equal(t, "the machine is running", node.Running(), true)

		m.cluster.MustRun(t, strings.Fields(advice)[1:]...)
		m.cluster.WaitForModel(t, m.name, "everything to go", isEmpty)
		equal(t, "runs of remove", m.timesRun(t, "web/0", "remove"), 1)
	})
}

func aUnitRemovedWhileDownIsStoppedLater(t *testing.T, m model) {
	charm := m.Charm("web", `if [ $hook = stop ]; then status-set maintenance bye; config-get greeting > "$notes.stopped"; fi`).Archive(t)
	m.MustRun(t, "add-machine", "--wait")
	m.MustRun(t, "deploy", charm, "--to", "0", "--wait")
	m.MustRun(t, "config", "web", "greeting=hello", "--wait")
	node := m.nodeOf(t, "web/0")
	node.PowerCut(t)
	m.MustRun(t, "remove-application", "web", "--no-prompt", "--wait")
	m.wantHooks(t, "web/0", leaderSetup, "config-changed")

	node.PowerOn(t)
	m.waitForHook(t, "web/0", "remove")
	m.wantHooks(t, "web/0", leaderSetup, "config-changed stop remove")
	equal(t, "what stop saw", m.Note(t, "web/0", "stopped"), "hello")
}

func isEmpty(s harness.Status) error {
	if len(s.Applications)+len(s.Machines) > 0 {
		return fmt.Errorf("there are %+v and %+v", s.Applications, s.Machines)
	}
	return nil
}

func unitsWaitForTheirMachine(t *testing.T, m model) {
	m.MustRun(t, "model-config", "boot-delay=1h")
	m.MustRun(t, "deploy", m.Charm("web", "").Archive(t), "-n", "2")
	late, never := m.nodeOf(t, "web/0"), m.nodeOf(t, "web/1")
	unit := m.status(t).Unit("web/1")
	equal(t, "the unit", unit.Workload.Current+" "+unit.Agent.Current, "waiting allocating")
	says(t, unit.Waiting, "waiting for machine 1: ")
	says(t, m.MustFail(t, "exec", "--unit", "web/1", "true").Output(), "web/1")

	m.MustRun(t, "remove-unit", "web/1", "--no-prompt", "--wait")
	equal(t, "its instance is there", never.Exists(), false)
	m.wantHooks(t, "web/1")

	m.MustRun(t, "config", "web", "greeting=hello")
	m.waitForUnit(t, "web/0", "to start with its machine", func(u harness.Unit) bool {
		late.EndBootDelay()
		return u.Workload.Message == "hello" && u.Agent.Current == "idle"
	})
	m.wantHooks(t, "web/0", leaderSetup)
}

func aModelGoesWithItsUnits(t *testing.T, c *harness.Cluster) {
	c.MustRun(t, "add-model", "doomed", "--no-switch", "--config", "automatically-retry-hooks=false")
	m := modelNamed(t, c, "doomed")
	m.MustRun(t, "deploy", m.Charm("web", "").Archive(t), "--wait")
	node := m.nodeOf(t, "web/0")
	says(t, logged(t, m.RunWithInput(t, "n\n", "destroy-model")).Stderr, "will remove application web, with unit web/0", "aborted")

	mend := m.Fail(t, "web/0", "stop")
	says(t, m.timesOut(t, `hook "stop" failed`, "destroy-model", "--no-prompt"), "web/0", "muster resolved")
	equal(t, "the machine is running", node.Running(), true)
	mend()
	m.MustRun(t, "resolved", "web/0")
	harness.Eventually(t, "the model to go", func() error {
		if models := c.MustRun(t, "models").Stdout; strings.Contains(models, m.name) {
			return errors.New(models)
		}
		return nil
	})
	m.wantHooks(t, "web/0", leaderSetup, "stop stop remove")
	equal(t, "its instance is there", node.Exists(), false)
}

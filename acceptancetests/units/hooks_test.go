package units

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func hooksRunInOrder(t *testing.T, m model) {
	charm := m.Charm("web", "")
	m.deployTogether(t, charm, 1)
	m.MustRun(t, "add-unit", "web", "--to", "0", "--wait")
	leader, follower := []string{leaderSetup}, []string{followerSetup}
	ran := func(byLeader, byFollower string) {
		t.Helper()
		leader, follower = append(leader, strings.Fields(byLeader)...), append(follower, strings.Fields(byFollower)...)
		m.wantHooks(t, "web/0", leader...)
		m.wantHooks(t, "web/1", follower...)
	}
	ran("", "")

	m.MustRun(t, "config", "web", "greeting=hello", "--wait")
	ran("config-changed", "config-changed")
	m.MustRun(t, "config", "web", "greeting=hello", "--wait")
	ran("", "")

	m.inUnit(t, "web/leader", "leader-set password=sesame")
	m.settle(t, "web/1")
	ran("", "leader-settings-changed")
	equal(t, "the leader's setting", m.inUnit(t, "web/1", "leader-get password"), "sesame")
	says(t, m.MustFail(t, "exec", "--unit", "web/1", "leader-set password=mine").Output(), "not the leader")

	m.inUnit(t, "web/0", "echo mine > made-by-a-hook")
	second := charm.With(testcharm.Files{"added": "new"}).Folder(t)
	m.MustRun(t, "refresh", "web", "--path", second, "--wait")
	ran("upgrade-charm config-changed", "upgrade-charm config-changed")
	equal(t, "the charm's files", m.inUnit(t, "web/0", "cat made-by-a-hook added"), "mine\nnew")
	m.MustRun(t, "refresh", "web", "--path", second, "--wait")
	ran("", "")

	m.MustRun(t, "model-config", "update-status-hook-interval=1s")
	m.waitForHook(t, "web/0", "update-status")
	m.MustRun(t, "model-config", "--reset", "update-status-hook-interval")

	m.MustRun(t, "remove-unit", "web/1", "--no-prompt", "--wait")
	ran("", "stop remove")
	says(t, m.MustRun(t, "add-unit", "web", "--to", "0", "--wait").Output(), "web/2")
}

func rebootsRestartTheAgent(t *testing.T, m model) {
	m.MustRun(t, "deploy", m.Charm("web", `if [ $hook = install ] && [ ! -e rebooted ]; then touch rebooted; juju-reboot --now; fi`).Archive(t), "--wait")
	m.wantHooks(t, "web/0", "install", leaderSetup)
	m.inUnit(t, "web/0", "juju-reboot")
	harness.Eventually(t, "web/0 to start again", func() error {
		if m.timesRun(t, "web/0", "start") < 2 {
			return fmt.Errorf("it has begun %v", m.Hooks(t, "web/0"))
		}
		return nil
	})
	m.wantHooks(t, "web/0", "install", leaderSetup, "start")
}

func oneHookRunsAtATime(t *testing.T, m model) {
	m.deployTogether(t, m.Charm("web", ""), 1)
	release := m.Hold(t, "slow/0", "install")
	m.MustRun(t, "deploy", m.Charm("slow", "").Folder(t), "--to", "0")
	m.waitForUnit(t, "slow/0", "to show its hook", func(u harness.Unit) bool { return u.Running.Hook == "install" })
	running := m.showUnit(t, "slow/0").Running
	if running.Hook != "install" || running.Since == "" || running.Elapsed == "" {
		t.Errorf("show-unit has %+v; want the hook, its start and its time", running)
	}

	m.MustRun(t, "config", "web", "greeting=first")
	says(t, m.showUnit(t, "web/0").Waiting, "config-changed", "lock of machine 0", "slow/0", "install")
	says(t, m.timesOut(t, "held by slow/0", "config", "web", "greeting=second", "--wait"), "timed out", "web/0", "install")
	says(t, m.MustRun(t, "status").Stdout, "executing", "held by slow/0")
	says(t, m.MustFail(t, "exec", "--unit", "web/0", "--wait", "1s", "true").Output(), "not run", "muster show-unit")
	m.wantHooks(t, "web/0", leaderSetup)

	release()
	m.MustRun(t, "wait-for", "application", "slow", "--timeout", "2m")
	m.MustRun(t, "wait-for", "unit", "web/0", "--query", `settled && workload-message=="second"`, "--timeout", "2m")
	m.wantHooks(t, "web/0", leaderSetup, "config-changed")
}

func failedHooksWaitForAnOperator(t *testing.T, m model) {
	m.MustRun(t, "model-config", "automatically-retry-hooks=false")
	charm := m.Charm("web", `if [ $hook = config-changed ]; then state-set "greeting=$(config-get greeting)"; fi`)
	mend := m.Fail(t, "web/0", "install")
	says(t, m.MustFail(t, "deploy", charm.Archive(t), "--wait").Stderr, `hook failed: "install"`, "exit code 7", "install was told to fail", "muster resolved")

	step(t, "the failure is shown", func(t *testing.T) {
		status := m.status(t)
		equal(t, "the application's status", status.Applications["web"].Status.Current, "error")
		equal(t, "the workload", status.Unit("web/0").Workload, harness.State{Current: "error", Message: `hook failed: "install"`})
		failure := m.showUnit(t, "web/0").Failure
		equal(t, "the hook", failure.Hook, "install")
		equal(t, "the exit code", failure.ExitCode, testcharm.FailureCode)
		equal(t, "the next try", failure.NextTry, "")
		// The two streams are read apart.
		wantList(t, "the last lines", slices.Sorted(slices.Values(failure.Output)), "about to fail", "install was told to fail")
		says(t, m.MustFail(t, "wait-for", "application", "web").Stderr, `hook failed: "install"`)
	})
	step(t, "resolved runs the hook again", func(t *testing.T) {
		says(t, m.MustRun(t, "resolved", "--all", "--dry-run").Stdout, `will run hook "install" of unit web/0 on machine 0 (host `, "model ")
		// Were this one to take effect, install would not run again.
		says(t, m.MustRun(t, "resolved", "web/0", "--no-retry", "--dry-run").Stdout, `will skip hook "install" of unit web/0`)
		says(t, m.MustFail(t, "resolved", "web/0", "--wait").Stderr, `hook failed: "install"`)
		mend()
		m.MustRun(t, "resolved", "web/0", "--wait")
		m.wantHooks(t, "web/0", "install install", leaderSetup)
		says(t, m.MustFail(t, "resolved", "web/0").Stderr, "web/0", "not in")
		says(t, m.MustFail(t, "resolved", "web/0", "--dry-run").Stderr, "web/0", "not in")
		says(t, m.MustRun(t, "resolved", "--all", "--dry-run").Stdout, "nothing to resolve")
	})
	step(t, "resolved --no-retry skips it, and its changes are dropped", func(t *testing.T) {
		m.Fail(t, "web/0", "config-changed")
		m.MustFail(t, "config", "web", "greeting=lost", "--wait")
		m.MustRun(t, "resolved", "web/0", "--no-retry", "--wait")
		m.wantHooks(t, "web/0", "install install", leaderSetup, "config-changed")
		equal(t, "the stored state", m.inUnit(t, "web/0", "state-get greeting"), "hi")
		equal(t, "the workload", m.status(t).Unit("web/0").Workload.Current, "active")
	})
	step(t, "refresh --force-units replaces a broken hook", func(t *testing.T) {
		broken := m.Charm("broken", "").With(testcharm.Files{"dispatch": "#!/bin/sh\r\nexit 0\r\n"})
		says(t, m.MustFail(t, "deploy", broken.Archive(t), "--to", "0", "--wait").Stderr, "CRLF", "--force-units")
		m.MustRun(t, "refresh", "broken", "--path", m.Charm("broken", "").Archive(t), "--force-units")
		m.MustRun(t, "resolved", "broken/0", "--wait")
		m.wantHooks(t, "broken/0", leaderSetup)
	})
	step(t, "a hook that a power cut ends has failed", func(t *testing.T) {
		release := m.Hold(t, "web/0", "upgrade-charm")
		m.MustRun(t, "refresh", "web", "--path", charm.With(testcharm.Files{"version": "2"}).Archive(t))
		m.waitForHook(t, "web/0", "upgrade-charm")
		node := m.nodeOf(t, "web/0")
		node.PowerCut(t)
		node.PowerOn(t)
		unit := m.waitForUnit(t, "web/0", "to be in error", func(u harness.Unit) bool { return u.Workload.Current == "error" })
		says(t, unit.Waiting, `hook failed: "upgrade-charm"`, "agent", "muster resolved")
		release()
		m.MustRun(t, "resolved", "--all", "--wait")
		equal(t, "runs of upgrade-charm", m.timesRun(t, "web/0", "upgrade-charm"), 2)
	})
}

func failedHooksAreRetried(t *testing.T, m model) {
	// The hook fails once and its retry is held, so that what is shown does not depend on the test's speed.
	charm := m.Charm("web", `if [ $hook = start ] && [ ! -e tried ]; then touch tried; echo "port in use" >&2; exit 3; fi
while [ $hook = start ] && [ -e "$notes.hold-retry" ]; do sleep 0.1; done`)
	release := m.Hold(t, "web/0", "retry")
	m.MustRun(t, "deploy", charm.Archive(t))
	m.waitForUnit(t, "web/0", "to be in error", func(u harness.Unit) bool { return u.Workload.Current == "error" })
	failure := m.showUnit(t, "web/0").Failure
	equal(t, "the failure", fmt.Sprintln(failure.Hook, failure.ExitCode, failure.Tries, failure.Output), "start 3 1 [port in use]\n")
	equal(t, "there is a next try", failure.NextTry != "", true)
	release()
	m.MustRun(t, "wait-for", "unit", "web/0", "--timeout", "2m")
	m.settle(t, "web/0")
	m.wantHooks(t, "web/0", leaderSetup, "start")
}

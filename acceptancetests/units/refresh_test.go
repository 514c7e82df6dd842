package units

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func refreshGoesInTurn(t *testing.T, m model) {
	m.MustRun(t, "model-config", "automatically-retry-hooks=false")
	charm := m.Charm("web", `cat version > "$notes.version"`)
	version := func(v string) testcharm.Files { return charm.With(testcharm.Files{"version": v}) }
	// A unit that is held has its machine's lock, so the others need another machine to show that they wait for their turn.
	m.MustRun(t, "add-machine", "-n", "2")
	m.MustRun(t, "deploy", version("1").Archive(t), "-n", "3", "--to", "0,1,1", "--wait")
	wantVersions := func(t *testing.T, want string) {
		t.Helper()
		var got []string
		for _, unit := range []string{"web/0", "web/1", "web/2"} {
			got = append(got, m.Note(t, unit, "version"))
		}
		equal(t, "the units' versions", strings.Join(got, " "), want)
	}

	step(t, "and goes on without the client", func(t *testing.T) {
		release := m.Hold(t, "web/0", "upgrade-charm")
		second := version("2").Archive(t)
		m.MustRun(t, "refresh", "web", "--path", second, "--batch", "1")
		m.waitForUnit(t, "web/0", "to show its hook", func(u harness.Unit) bool { return u.Running.Hook == "upgrade-charm" })
		wantList(t, "the turn", m.status(t).Applications["web"].Refresh.Turn, "web/0")
		says(t, m.MustRun(t, "status").Stdout, "refreshing web/0", "(upgrade-charm, ")
		wantVersions(t, "1 1 1")
		release()
		m.waitForRefreshToEnd(t, "web")
		wantVersions(t, "2 2 2")
	})
	step(t, "stops at a failure, and can be rolled back", func(t *testing.T) {
		mend := m.Fail(t, "web/1", "upgrade-charm")
		says(t, m.MustFail(t, "refresh", "web", "--path", version("3").Archive(t), "--batch", "1", "--wait").Stderr, "web/1", "upgrade-charm")
		m.waitForRefreshToStop(t, "web", "web/1")
		wantVersions(t, "3 3 2")
		mend()
		untouched := m.timesRun(t, "web/2", "upgrade-charm")
		m.MustRun(t, "refresh", "web", "--path", version("2").Archive(t), "--wait")
		wantVersions(t, "2 2 2")
		equal(t, "runs of upgrade-charm on web/2", m.timesRun(t, "web/2", "upgrade-charm"), untouched)
		equal(t, "the application's status", m.status(t).Applications["web"].Status.Current, "active")
	})
	step(t, "stops at a unit that is blocked, and goes on when asked", func(t *testing.T) {
		unblock := m.Block(t, "web/1")
		stopped := m.MustFail(t, "refresh", "web", "--path", version("4").Archive(t), "--batch", "2", "--wait").Stderr
		says(t, stopped, "web/1", "blocked", "needs a database")
		m.settle(t, "web/0")
		wantVersions(t, "4 4 2")
		says(t, m.MustRun(t, "show-application", "web").Stdout, "stopped:", "left: [web/2]")
		says(t, m.MustRun(t, "status").Stdout, "stopped")
		unblock()
		m.inUnit(t, "web/1", "status-set active")
		m.MustRun(t, "wait-for", "unit", "web/1", "--timeout", "2m")
		m.follow(t, stopped, `"(muster refresh [^"]*)"`, "--wait")
		wantVersions(t, "4 4 4")
	})
	step(t, "stops at a unit that takes too long", func(t *testing.T) {
		release := m.Hold(t, "web/0", "upgrade-charm")
		says(t, m.MustFail(t, "refresh", "web", "--path", version("5").Archive(t), "--batch", "1", "--batch-timeout", "1s", "--wait").Stderr, "stopped", "web/0", "1s")
		release()
		m.settle(t, "web/0")
		wantVersions(t, "5 4 4")
	})
}

func (m model) waitForRefreshToEnd(t *testing.T, application string) {
	t.Helper()
	m.waitForRefresh(t, application, "end", func(refresh *harness.Refresh) bool { return refresh == nil })
}

func (m model) waitForRefreshToStop(t *testing.T, application, unit string) {
	t.Helper()
	m.waitForRefresh(t, application, "stop at "+unit, func(refresh *harness.Refresh) bool { return refresh != nil && strings.Contains(refresh.Stopped, unit) })
}

func (m model) waitForRefresh(t *testing.T, application, what string, wanted func(*harness.Refresh) bool) {
	t.Helper()
	m.cluster.WaitForModel(t, m.name, "the refresh to "+what, func(s harness.Status) error {
		if refresh := s.Applications[application].Refresh; !wanted(refresh) {
			return fmt.Errorf("it is %+v", refresh)
		}
		return nil
	})
}

//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/browser"
)

// audited returns how often a command has been carried out.
func (s site) audited(t *testing.T, command string) int {
	t.Helper()
	var entries []struct{}
	must(t, json.Unmarshal([]byte(s.MustRun(t, "audit-log", "--action", command, "--format", "json").Stdout), &entries))
	return len(entries)
}

func (s site) groupedFindings(t *testing.T) {
	s.open(t, "/")
	sameDocument := s.mark(t)
	s.MustRun(t, "add-model", "blog", "--no-switch")
	s.MustRun(t, "add-machine", "-m", "blog", "-n", "4", "--constraints", "cores=512")
	finding := s.in("li", "4 machines (0-3) of model blog")
	finding.sees(t, "waiting")
	s.lists(t, "#finding-list button:not([data-copy])", "Remove 4 machines")
	sameDocument()
	finding.follow(t, "4 machines (0-3) of model blog")
	s.lists(t, machineIDs, "0", "1", "2", "3")

	s.follow(t, "Overview")
	finding.follow(t, "Remove 4 machines")
	s.agree(t, "Remove", "remove-machine -m site:blog")
	s.sees(t, "This model has no machines")
	equal(t, "the machines of blog", len(s.ModelStatus(t, "blog").Machines), 0)
}

func (s site) retryMachines(t *testing.T) {
	s.open(t, "/")
	sameDocument := s.mark(t)
	s.MustRun(t, "add-machine", "-n", "3", "--constraints", "tags=flaky")
	for _, id := range []string{"3", "4", "5"} {
		s.in("li", "machine "+id+" of model shop").sees(t, "provisioning has failed")
	}
	sameDocument()
	s.inspect(t, "overview")

	s.follow(t, "machine 3 of model shop")
	s.in("section", "Timeline").sees(t, "Attempt 1 on "+s.shop(t).Machines["3"].DisplayName+": failed", "timed out after 30 minutes")
	s.inspect(t, "machine-failed")
	s.follow(t, "Machines")
	s.click(t, "3 provisioning error")
	s.lists(t, machineIDs, "3", "4", "5")
	s.inspect(t, "machines-failed")
	s.click(t, "Tick machine 4")
	s.click(t, "Tick machine 5")
	s.follow(t, "Retry…")
	s.follow(t, "Show the dry run")
	s.sees(t, "This is what will happen")
	equal(t, "retries before agreeing", s.audited(t, "retry-provisioning"), 0)
	s.agree(t, "Retry", "machine 4", "machine 5")
	s.done(t, "muster retry-provisioning -m site:shop 4 5")

	s.follow(t, "Overview")
	s.follow(t, "Retry machine 3")
	s.agree(t, "Retry", "machine 3")
	s.in("li", "Attempt 2 on").sees(t, "succeeded")
	s.in("li", "Attempt 1 on").sees(t, "failed", "timed out after 30 minutes")
	s.hasMachines(t, "0", "1", "2", "3", "4", "5")
	s.inspect(t, "machine")
	s.follow(t, "Overview")
	s.sees(t, "Nothing needs attention")
}

func (s site) addMachines(t *testing.T) {
	s.open(t, "/models/shop")
	s.follow(t, "Add machines")
	s.inspect(t, "form-add-machines")
	s.fill(t, "How many", "2")
	s.fill(t, "Label", "cache")
	s.fill(t, "Constraints", "colour=red")
	s.follow(t, "Add")
	s.sees(t, "The command failed", "colour")
	s.holds(t, "Label", "cache")
	s.inspect(t, "failed-command")

	s.fill(t, "Constraints", "tags=spare")
	s.follow(t, "Show a dry run")
	s.sees(t, "This is what will happen")
	s.hasMachines(t, "0", "1", "2", "3", "4", "5")
	s.agree(t, "Add", "--count=2")
	s.done(t, "machine 6", "machine 7")
	s.hasMachines(t, "0", "1", "2", "3", "4", "5", "6", "7")

	s.follow(t, "Add machines")
	s.fill(t, "Constraints", "tags=spare")
	s.fill(t, "Label", "once")
	// With the dashboard stopped, the second click comes before the answer to the first.
	at := ask[point](t, s.part, "aim", "Add")
	browser.Eval[bool](t, s.tab, `sessionStorage.sent = 0, addEventListener("submit", () => sessionStorage.sent++), true`)
	s.dashboard.Frozen(t, func() {
		s.tab.Do(t, chromedp.MouseClickXY(at.X, at.Y), chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
	})
	s.done(t, "machine 8")
	equal(t, "how often the form was sent", browser.Eval[string](t, s.tab, "sessionStorage.sent"), "2")
	s.row("once").sees(t, "started")
	status := s.hasMachines(t, "0", "1", "2", "3", "4", "5", "6", "7", "8")
	equal(t, "the label of machine 7", status.Machines["7"].Label, "cache")
}

// gate returns a command that fails on each machine until that has been let through.
func (s site) gate(t *testing.T) (command string, letThrough func(machine string)) {
	dir, err := os.MkdirTemp(s.Home, "gate-")
	must(t, err)
	return "test -e " + dir + "/$MUSTER_MACHINE_ID", func(machine string) { must(t, os.WriteFile(filepath.Join(dir, machine), nil, 0o600)) }
}

// rebooted returns the machines that have booted since a status, such as "[6 7]".
func (s site) rebooted(t *testing.T, before harness.Status) string {
	t.Helper()
	var ids []string
	now := s.shop(t)
	for _, id := range before.IDs() {
		if now.Machines[id].BootID != before.Machines[id].BootID {
			ids = append(ids, id)
		}
	}
	return fmt.Sprint(ids)
}

func (s site) rebootAndResume(t *testing.T) {
	before := s.shop(t)
	command, letThrough := s.gate(t)
	letThrough("6")
	s.open(t, "/models/shop")
	s.click(t, "Tick machine 6")
	s.click(t, "Tick machine 7")
	s.follow(t, "Reboot…")
	s.holds(t, "Machines", "6 7")
	s.fill(t, "Run first", command)
	s.inspect(t, "form-reboot")
	s.follow(t, "Show the dry run")
	s.sees(t, "This is what will happen")
	equal(t, "reboots before agreeing", s.audited(t, "reboot"), 0)
	s.agree(t, "Reboot", "6", "7")

	s.heading().sees(t, "Operation 1", "stopped")
	s.sees(t, "1 of 2 done", "It has stopped at machine 7")
	equal(t, "the rebooted machines", s.rebooted(t, before), "[6]")
	s.inspect(t, "operation-stopped")

	letThrough("7")
	s.follow(t, "Resume")
	s.done(t, "resume-operation")
	sameDocument := s.mark(t)
	s.sees(t, "2 of 2 done")
	s.heading().sees(t, "completed")
	sameDocument()
	equal(t, "the rebooted machines", s.rebooted(t, before), "[6 7]")
}

func (s site) cancelOperation(t *testing.T) {
	before := s.shop(t)
	command, _ := s.gate(t)
	s.open(t, "/models/shop/operations")
	sameDocument := s.mark(t)
	s.MustRun(t, "reboot", "6", "7", "--before", command)
	s.row("stopped").sees(t, "0 of 2 done")
	s.row("completed").sees(t, "2 of 2 done")
	sameDocument()
	s.inspect(t, "operations")

	s.in("tbody tr th", "").follow(t, browser.Eval[string](t, s.tab, `document.querySelector("tbody th").textContent`))
	s.follow(t, "Cancel")
	s.sees(t, "This is what will happen")
	says(t, s.Run(t, "doctor"), "resume-operation")
	s.agree(t, "Cancel the operation", "cancel")
	s.done(t, "cancel-operation")
	s.heading().lacks(t, "Resume", "stopped")
	equal(t, "cancellations", s.audited(t, "cancel-operation"), 1)
	equal(t, "the rebooted machines", s.rebooted(t, before), "[]")
}

func (s site) keyboard(t *testing.T) {
	enter := func(name string, held ...chromedp.Modifier) {
		t.Helper()
		s.tabTo(t, name, held...)
		s.leave(t, func() { s.press(t, kb.Enter) })
	}
	before := s.shop(t)
	s.open(t, "/")
	enter("shop")
	// chromedp would type the slash even if the page prevents that.
	s.tab.Do(t, chromedp.KeyEvent("/", func(key *input.DispatchKeyEventParams) {
		if key.Type == kb.KeyChar {
			key.Text, key.UnmodifiedText = "", ""
		}
	}))
	s.press(t, "once")
	s.lists(t, machineIDs, "8")
	s.tabTo(t, "Tick machine 8")
	s.press(t, " ")
	enter("Reboot…", kb.ModifierShift)
	enter("Show the dry run")
	s.sees(t, "This is what will happen")
	s.tabTo(t, "Skip to the content")
	s.press(t, kb.Enter)
	enter("Reboot")
	s.sees(t, "1 of 1 done")
	equal(t, "the rebooted machines", s.rebooted(t, before), "[8]")
}

func (s site) removeMachines(t *testing.T) {
	all := []string{"0", "1", "2", "3", "4", "5", "6", "7", "8"}
	host := s.shop(t).Machines["8"].DisplayName
	s.open(t, "/models/shop/machines/8")
	s.follow(t, "Remove")
	s.in("section", "This is what will happen").sees(t, "machine 8", host)
	s.inspect(t, "dry-run")
	s.follow(t, "Go back")
	s.heading().sees(t, "Machine 8", "started")
	s.hasMachines(t, all...)

	s.follow(t, "Machines")
	s.fill(t, "Selectors", "cache once")
	s.lists(t, machineIDs, "6", "7", "8")
	s.click(t, "Tick every machine on this page")
	s.follow(t, "Remove…")
	s.click(t, "Do not wait for the agents, and remove the machines' units and containers too")
	s.follow(t, "Show the dry run")
	s.sees(t, "This is what will happen")

	// Someone else puts a unit on one of them.
	s.MustRun(t, "add-unit", "db", "--to", "7")
	s.agree(t, "Remove", "machine 6", "machine 7", "machine 8")
	s.sees(t, "Nothing was done, because the dry run has changed")
	s.hasMachines(t, all...)
	s.inspect(t, "dry-run-changed")
	s.agree(t, "Remove", "db/1")
	s.done(t, "remove-machine")
	s.lists(t, machineIDs, all[:6]...)
	s.hasMachines(t, all[:6]...)
}

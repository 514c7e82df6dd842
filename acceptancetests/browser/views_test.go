//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/browser"
)

// machineIDs selects the first column of the table of machines.
const machineIDs = "tbody th a"

func (s site) emptyViews(t *testing.T) {
	s.sees(t, "The cluster cannot lose a controller", "muster enable-ha", "No machines")
	s.tab.WaitUntil(t, `location.href === location.origin + "/"`)
	s.inspect(t, "overview-empty")
	s.follow(t, "Controllers")
	s.lists(t, "main h3 a", "Machine 0")
	s.inspect(t, "controllers-empty")

	s.follow(t, "shop")
	s.sees(t, "This model has no machines", "muster add-machine -m site:shop")
	s.inspect(t, "machines-empty")
	s.follow(t, "Applications")
	s.sees(t, "This model has no applications")
	s.inspect(t, "applications-empty")
	s.follow(t, "Operations")
	s.sees(t, "There are no operations")
	s.inspect(t, "operations-empty")
	s.in("main", "").follow(t, "Audit log")
	s.fill(t, "User", "nobody")
	s.sees(t, "No entry matches")
	s.inspect(t, "audit-empty")

	s.open(t, "/models/shop/machines/9")
	s.sees(t, "There is no machine 9 in this model")
	s.inspect(t, "not-found")
	s.consoleHasOnly(t, "404 (Not Found)")
}

func (s site) controllers(t *testing.T) {
	s.open(t, "/controllers")
	sameDocument := s.mark(t)
	s.MustRun(t, "enable-ha", "--constraints", "tags=controller", "--wait")
	s.WaitForControllers(t, "0", "1", "2")
	s.sees(t, "The cluster can lose a controller")
	for _, zone := range []string{"rack-a", "rack-b", "rack-c"} {
		s.in("section.card", zone).sees(t, "1 vote", "ctl-"+zone[len("rack-"):], "has-vote", "Lag none")
	}
	s.showsLeader(t)

	first := s.Leader(t)
	s.MustRun(t, "maintenance", "-m", "controller", first)
	s.in("li", "Machine "+first).sees(t, "in maintenance", "it may go down")
	s.showsLeader(t)
	s.inspect(t, "controllers")
	s.MustRun(t, "maintenance", "-m", "controller", first, "--done")
	s.lacks(t, "maintenance")
	sameDocument()

	s.follow(t, "Overview")
	s.sees(t, "The cluster can lose a controller", "Nothing needs attention")
}

// showsLeader waits until the page and status name the same leader.
func (s site) showsLeader(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the page to show the leader", func() error {
		_, err := browser.Try[bool](s.tab, s.call(t, "lists", "main h3:has(.tag) a", []string{"Machine " + s.Leader(t)}))
		return err
	})
}

func (s site) mapAndTable(t *testing.T) {
	s.open(t, "/models/shop")
	sameDocument := s.mark(t)
	s.lists(t, "#map h2", "rack-a", "rack-b", "rack-c")
	s.in("#map section", "rack-c").sees(t, "maple", "started")
	s.row("birch").sees(t, "started", "rack-b", "web/1", s.shop(t).Machines["1"].Addresses[0])
	s.inspect(t, "machines")

	s.click(t, "Host")
	s.lists(t, machineIDs, "1", "2", "0")
	s.click(t, "Host")
	s.lists(t, machineIDs, "0", "2", "1")

	s.fill(t, "Search", "BIR")
	s.lists(t, machineIDs, "1")
	s.lists(t, "#map h2", "rack-b")
	s.fill(t, "Search", "elm")
	s.sees(t, "No machine matches")
	s.inspect(t, "machines-no-match")
	s.fill(t, "Search", "")

	s.fill(t, "Selectors", "web")
	s.lists(t, machineIDs, "0", "1")
	s.fill(t, "Selectors", "tag=ssd")
	s.lists(t, machineIDs, "2")
	s.fill(t, "Selectors", "zone=rack-b")
	s.lists(t, machineIDs, "1")
	s.fill(t, "Selectors", "colour=red")
	s.in("#select-error", "").sees(t, "colour=red")
	s.inspect(t, "machines-bad-selector")
	s.click(t, "Show all 3")
	s.lists(t, machineIDs, "0", "1", "2")
	s.holds(t, "Selectors", "")
	sameDocument()

	s.in("#map", "").follow(t, "2 maple started")
	s.heading().sees(t, "Machine 2", "started")
	s.in("section", "Hardware").sees(t, "Cores 32", "rack-c")
	s.sees(t, s.shop(t).Machines["2"].Addresses[0], "db/0")
}

func (s site) addressesAndBack(t *testing.T) {
	const searched, sorted = "/models/shop?search=web", "/models/shop?search=web&sort=host"
	s.open(t, "/")
	s.follow(t, "shop")
	s.fill(t, "Search", "web")
	s.isAt(t, searched)
	// The page may still be the answer to a part of the word.
	s.tab.WaitUntil(t, `document.querySelector('th a[href*="search=web"]')`)
	s.lists(t, machineIDs, "0", "1")
	s.click(t, "Host")
	s.isAt(t, sorted)
	s.lists(t, machineIDs, "1", "0")
	s.follow(t, "web/1")
	s.isAt(t, "/models/shop/units/web/1")
	s.click(t, "Log")
	s.isAt(t, "/models/shop/units/web/1?view=log")
	s.sees(t, "muster debug-log")

	back := func(address string) {
		t.Helper()
		browser.Eval[bool](t, s.tab, "setTimeout(() => history.back()), true")
		s.isAt(t, address)
	}
	back("/models/shop/units/web/1")
	s.sees(t, "Timeline")
	back(sorted)
	s.lists(t, machineIDs, "1", "0")
	s.holds(t, "Search", "web")
	// A page that has been returned to is live again.
	s.MustRun(t, "set-label", "front", "1")
	s.row("birch").sees(t, "front")
	back(searched)
	s.lists(t, machineIDs, "0", "1")
	back("/")
	s.heading().sees(t, "Overview")

	s.open(t, sorted)
	s.lists(t, machineIDs, "1", "0")
	s.holds(t, "Search", "web")
}

func (s site) updatesKeepPlace(t *testing.T) {
	// The page must be taller than the window.
	s.tab.Do(t, chromedp.EmulateViewport(browser.Desktop, 500))
	defer s.tab.Resize(t, browser.Desktop)
	s.open(t, "/models/shop?sort=label")
	sameDocument := s.mark(t)
	s.click(t, "Tick machine 0")
	s.fill(t, "Search", "rak")
	s.press(t, "\b\b")
	s.isAt(t, "/models/shop?search=r&sort=label")
	s.press(t, "ack")
	s.isAt(t, "/models/shop?search=rack&sort=label")
	s.click(t, "Tick machine 2")
	s.click(t, "Search")
	s.tab.WaitUntil(t, "scrollTo(0, 60), scrollY === 60")

	// This moves the row of a ticked machine to the end.
	s.MustRun(t, "set-label", "zebra", "2")
	s.lists(t, "tbody tr:last-child th a", "2")
	s.holds(t, "Tick machine 2", "true")
	s.holds(t, "Tick machine 3", "false")
	s.holds(t, "Search", "rack")
	equal(t, "the focus", ask[focus](t, s.part, "focused").Name, "Search")
	equal(t, "the scroll position", browser.Eval[int](t, s.tab, "scrollY"), 60)
	sameDocument()

	s.follow(t, "Overview")
	sameDocument = s.mark(t)
	s.sees(t, "were checked at")
	s.click(t, "What was checked, and is well")
	s.in("details", "What was checked").sees(t, "none is stuck or down")
	s.MustRun(t, "add-model", "wiki", "--no-switch")
	s.row("wiki").sees(t, "No machines")
	s.in("details", "What was checked").sees(t, "none is stuck or down")
	sameDocument()
}

func (s site) log(t *testing.T) {
	const (
		log   = `document.querySelector('[aria-label="Log lines"]')`
		atEnd = log + ".scrollTop > 0 && " + log + ".scrollHeight - " + log + ".scrollTop - " + log + ".clientHeight < 2"
	)
	write := func(level, text string, lines int) {
		t.Helper()
		s.MustRun(t, "exec", "--unit", "web/1", "--", fmt.Sprintf("for i in $(seq %d); do juju-log -l %s '%s' $i; done", lines, level, text))
	}
	s.open(t, "/models/shop/units/web/1")
	sameDocument := s.mark(t)
	s.click(t, "Log")
	s.click(t, "error")
	s.sees(t, "Nothing has been logged at this level")
	s.inspect(t, "log-empty")
	s.click(t, "all")

	write("INFO", "served request", 60)
	s.sees(t, "served request 60")
	s.tab.WaitUntil(t, atEnd)
	write("WARNING", markup, 1)
	s.sees(t, markup)
	s.tab.WaitUntil(t, atEnd)

	s.tab.WaitUntil(t, log+".scrollTo(0, 100), "+log+".scrollTop === 100")
	write("INFO", "later request", 5)
	s.sees(t, "later request 5")
	equal(t, "the log's scroll position", browser.Eval[int](t, s.tab, log+".scrollTop"), 100)
	s.inspect(t, "log")

	s.click(t, "warning")
	s.lacks(t, "served request")
	s.sees(t, markup)
	sameDocument()
}

func (s site) workers(t *testing.T) {
	s.open(t, "/models/shop/machines/0")
	s.click(t, "Workers")
	s.in("[role=group]:has(svg.graph)", "").sees(t, "api-caller", "machiner", "deployer")
	s.in("tbody tr", "machiner started").sees(t, "api-caller")
	says(t, s.MustRun(t, "engine-report", "0"), "api-caller", "machiner", "deployer")
	s.lacks(t, "provisioner stopped")
	s.inspect(t, "workers")

	s.open(t, "/models/controller/machines/"+s.Leader(t)+"?view=workers")
	s.sees(t, "provisioner started")
	s.inspect(t, "workers-leader")
}

func (s site) auditLog(t *testing.T) {
	s.open(t, "/")
	s.follow(t, "Audit log")
	s.row("remove-machine").sees(t, "admin", "shop")
	s.inspect(t, "audit")
	sameDocument := s.mark(t)
	s.fill(t, "Command", "set-label")
	s.lists(t, "tbody th", "set-label", "set-label")
	s.MustRun(t, "set-label", "newest", "0")
	s.in("tbody tr", "").sees(t, "set-label", "machine 0", "newest")
	s.fill(t, "Machine", "2")
	s.lists(t, "tbody th", "set-label")
	s.sees(t, "zebra")
	sameDocument()
	s.follow(t, "machine 2")
	s.heading().sees(t, "Machine 2")
}

//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/muster-ha/muster/acceptancetests/bench/internal/instant"
	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/browser"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard")

const (
	dashboardRuns = 5
	modelPath     = "/models/" + model
)

func BenchmarkDashboard(b *testing.B) {
	s, tab := newSite(b), browser.Start(b)
	s.provision(b, *fleet)
	note("before any dashboard, the largest controller has %s", s.largest(b))
	v := &viewing{site: s, tab: tab, total: *fleet + len(s.nodes)}
	b.Run("well", func(b *testing.B) { v.measure(b, "well") })

	stopped := s.agents.all()[:*fleet*3/10]
	for _, agent := range stopped {
		agent.stop()
	}
	v.down = len(stopped)
	v.awaitStates(b)
	b.Run("down", func(b *testing.B) { v.measure(b, "down") })
	// Otherwise destroy-controller would wait for them.
	for _, agent := range stopped {
		must(b, agent.start())
	}
	v.down = 0
	v.awaitStates(b)
}

// viewing is a browser, and a fleet for it to show.
type viewing struct {
	*site
	tab *browser.Tab
	// total includes the controllers, and the machines that are down.
	total, down int
	// used is the most that any dashboard has had.
	used memory
}

// awaitStates reads the status, since a watch of machines does not say whether their agents are connected.
func (v *viewing) awaitStates(b *testing.B) {
	harness.Eventually(b, fmt.Sprintf("%d agents to be down", v.down), func() error {
		status, err := v.client.Machines().Status(harness.Context(b), &musterv1.StatusRequest{Model: model})
		if started := len(lists.Filter(status.GetMachines(), hasStarted)); err == nil && started != v.total-v.down {
			return fmt.Errorf("%d of %d have started", started, v.total)
		}
		return err
	})
}

func (v *viewing) measure(b *testing.B, name string) {
	load, err := os.ReadFile("/proc/loadavg")
	must(b, err)
	note("%d of %d machines are down, and the load average is %s", v.down, v.total, strings.Fields(string(load))[0])
	v.used = memory{}

	dashboard := v.measureFirstView(b, "the overview", v.openOverview)
	v.photograph(b, name+"-overview")
	v.measureFinding(b)
	v.stop(b, dashboard)

	dashboard = v.measureFirstView(b, "the model's page", v.openModel)
	v.photograph(b, name+"-model")
	v.measureIdlePage(b)
	v.measureLabel(b, name)
	v.measureSearch(b)
	v.stop(b, dashboard)
	note("the largest dashboard has %s", v.used)
	note("the largest controller has %s", v.largest(b))
}

func (v *viewing) stop(b *testing.B, dashboard *browser.Dashboard) {
	v.used = v.used.orMore(memoryOf(b, dashboard.PID()))
	v.tab.Open(b, "about:blank")
	dashboard.Stop(b)
}

func (v *viewing) photograph(b *testing.B, name string) {
	if *screenshots != "" {
		v.tab.Screenshot(b, filepath.Join(*screenshots, "bench-"+name+".png"))
	}
}

// awaitPainted returns once a frame in which a JavaScript condition holds has been painted.
func (v *viewing) awaitPainted(b *testing.B, condition string) {
	browser.Eval[bool](b, v.tab, `new Promise((painted) => {
		const text = (selector) => document.querySelector(selector)?.textContent ?? "";
		const has = (selector) => document.querySelector(selector) !== null;
		const look = () => (`+condition+`) ? setTimeout(painted, 0, true) : requestAnimationFrame(look);
		requestAnimationFrame(look);
	})`)
}

// counted is the condition that an element counts all the machines by their states.
func (v *viewing) counted(selector string) string {
	condition := fmt.Sprintf(`text(%q).includes("%d started")`, selector, v.total-v.down)
	if v.down > 0 {
		condition += fmt.Sprintf(` && text(%q).includes("%d down")`, selector, v.down)
	}
	return condition
}

// measureFirstView gives each run a new dashboard, and returns the last one with its page open.
func (v *viewing) measureFirstView(b *testing.B, what string, open func(*testing.B, *browser.Dashboard) time.Duration) (dashboard *browser.Dashboard) {
	var runs sample
	for range dashboardRuns {
		if dashboard != nil {
			v.stop(b, dashboard)
		}
		dashboard = browser.StartDashboard(b, v.Sandbox)
		runs = append(runs, open(b, dashboard))
	}
	judge(runs.median() < 2*time.Second, "%s is first drawn in: %s (under 2s)", what, runs)
	return dashboard
}

func (v *viewing) openOverview(b *testing.B, dashboard *browser.Dashboard) time.Duration {
	took := timed(func() {
		v.tab.Open(b, dashboard.URL)
		v.awaitPainted(b, `has("#quorum") && has("#findings .finding") && `+v.counted("#model-list"))
	})
	// What the controllers still do for this page must not count against the next.
	v.awaitPainted(b, `has("#cloud-check button:enabled")`)
	return took
}

func (v *viewing) openModel(b *testing.B, dashboard *browser.Dashboard) time.Duration {
	// The URL leads on to the overview, which would read the model beforehand.
	v.tab.Open(b, dashboard.Origin+"/assets/icon.svg")
	browser.Eval[bool](b, v.tab, fmt.Sprintf(`fetch(%q, {redirect: "manual"}).then(() => true)`, dashboard.URL))
	return timed(func() {
		v.tab.Open(b, dashboard.Origin+modelPath)
		v.awaitPainted(b, `has("#map a") && has("#rows tbody tr") && `+v.counted("#states"))
	})
}

// pauseBefore spreads the runs over the period at which a controller looks for changes, and lets the last run's reads end.
func pauseBefore(run int) { time.Sleep(2*time.Second + time.Duration(run)*40*time.Millisecond) }

// measureFinding adds a machine that the cloud refuses, which changes both a model's counts and doctor's findings.
func (v *viewing) measureFinding(b *testing.B) {
	var counts, findings sample
	for run := range dashboardRuns {
		pauseBefore(run)
		began := time.Now()
		added := strings.Fields(v.MustRun(b, "add-machine", "-m", model, "--constraints", "tags="+instant.RefusedTag).Output())
		id := added[len(added)-1]
		total := func(n int) string { return fmt.Sprintf(`text("#model-list .gauge b") === "%d"`, n) }
		finding := fmt.Sprintf(`has('#findings a[href="%s/machines/%s"]')`, modelPath, id)
		v.awaitPainted(b, total(v.total+1)+` && /\D1 (pending|provisioning error)/.test(text("#model-list"))`)
		counts = append(counts, time.Since(began))
		v.awaitPainted(b, finding)
		findings = append(findings, time.Since(began))
		v.remove(b, []string{id})
		v.awaitPainted(b, total(v.total)+" && !"+finding)
	}
	judge(counts.median() < time.Second, "from the start of add-machine until the overview counts the machine: %s (under 1s)", counts)
	judge(findings.median() < time.Second, "and until it has doctor's finding that the machine failed: %s (under 1s)", findings)
}

func (v *viewing) measureIdlePage(b *testing.B) {
	const settling, span = 3 * time.Second, 30 * time.Second
	leader := v.addresses(b)[v.leader(b)]
	time.Sleep(settling)
	before := v.metric(b, leader, lastIndexMetric)
	time.Sleep(span)
	entries := v.metric(b, leader, lastIndexMetric) - before
	judge(entries == 0, "%.0f entries were added to raft's log in %s with the model's page open (0)", entries, span)
}

func (v *viewing) measureLabel(b *testing.B, prefix string) {
	id := browser.Eval[string](b, v.tab, `document.querySelector("#rows tbody tr:last-child").dataset.key`)
	var runs sample
	for run := range dashboardRuns {
		pauseBefore(run)
		label := fmt.Sprintf("%s-%d", prefix, run)
		runs = append(runs, timed(func() {
			v.MustRun(b, "set-label", "-m", model, label, id)
			v.awaitPainted(b, fmt.Sprintf(`text("#rows").includes(%q)`, label))
		}))
	}
	judge(runs.median() < time.Second, "from the start of set-label until the table shows the label: %s (under 1s)", runs)
}

// measureSearch types a digit that a good part of the fleet has, so that the map and the table stay full.
func (v *viewing) measureSearch(b *testing.B) {
	browser.Eval[bool](b, v.tab, `(document.getElementById("search").focus(), true)`)
	var runs sample
	for range dashboardRuns {
		runs = append(runs, timed(func() {
			v.tab.Do(b, chromedp.KeyEvent("9"))
			v.awaitPainted(b, `has("#clear") && has("#rows tbody tr")`)
		}))
		v.tab.Do(b, chromedp.KeyEvent("\b"))
		v.awaitPainted(b, `!has("#clear")`)
	}
	note("from a key in Search until the table is filtered: %s", runs)
}

//go:build browser

package browser

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/browser"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// markup must stay text wherever it is shown.
const markup = `</textarea></pre>"><b id="injected">bold</b><img src=x onerror=alert(1)>`

// site has three controllers, the model shop, which is current, and the administrator's dashboard in a browser.
type site struct {
	*harness.Cluster
	part
	dashboard *browser.Dashboard
	hooks     testcharm.Recorder
}

// TestDashboard is one story. Each step begins with what the last has left.
func TestDashboard(t *testing.T) {
	s := newSite(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"empty views", s.emptyViews},
		{"controllers", s.controllers},
		{"applications appear", s.applicationsAppear},
		{"map and table", s.mapAndTable},
		{"addresses and Back", s.addressesAndBack},
		{"grouped findings", s.groupedFindings},
		{"retry failed machines", s.retryMachines},
		{"add machines", s.addMachines},
		{"updates keep the user's place", s.updatesKeepPlace},
		{"reboot and resume", s.rebootAndResume},
		{"cancel an operation", s.cancelOperation},
		{"keyboard", s.keyboard},
		{"scale", s.scale},
		{"remove machines", s.removeMachines},
		{"configure", s.configure},
		{"resolve", s.resolve},
		{"run an action", s.runAction},
		{"log", s.log},
		{"workers", s.workers},
		{"audit log", s.auditLog},
		{"other users", s.otherUsers},
		{"lost controllers", s.lostControllers},
		{"stopped dashboard", s.stoppedDashboard},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			step.run(t)
			s.consoleHasOnly(t)
		})
		if !passed {
			return
		}
	}
}

func newSite(t *testing.T) site {
	sandbox := harness.New(t)
	cloud := sandbox.StartMAAS(t, "testdata/site.yaml")
	sandbox.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(cloud, "clouds.yaml"))
	sandbox.MustRun(t, "add-credential", "maas", "-f", filepath.Join(cloud, "credentials.yaml"))
	c := sandbox.Bootstrap(t, "maas", "site", "--bootstrap-constraints", "tags=controller")
	c.MustRun(t, "add-model", "shop", "--config", "provisioning-retries=0", "--config", "automatically-retry-hooks=false")
	s := site{Cluster: c, part: part{tab: browser.Start(t), css: "body"}, dashboard: browser.StartDashboard(t, sandbox), hooks: testcharm.NewRecorder(t, c.Home)}
	s.tab.Open(t, s.dashboard.URL)
	return s
}

// open goes to a path of the administrator's dashboard.
func (s site) open(t *testing.T, path string) {
	t.Helper()
	s.tab.Open(t, s.dashboard.Origin+path)
}

// isAt waits until the address bar has a path and a query.
func (s site) isAt(t *testing.T, address string) {
	t.Helper()
	s.tab.WaitUntil(t, fmt.Sprintf("location.pathname + location.search === %q", address))
}

// consoleHasOnly fails on each new error in the console that has none of some texts.
func (s site) consoleHasOnly(t *testing.T, expected ...string) {
	t.Helper()
	for _, complaint := range s.tab.Complaints(t) {
		if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(complaint, text) }) {
			t.Errorf("the console has %s", complaint)
		}
	}
}

// agree reads a dry run, and presses its button.
func (s site) agree(t *testing.T, button string, dryRun ...string) {
	t.Helper()
	question := s.in("section", "This is what will happen")
	question.sees(t, dryRun...)
	question.follow(t, button)
}

// done waits for the page that follows a command.
func (s site) done(t *testing.T, transcript ...string) {
	t.Helper()
	s.in("#ran", "Done").sees(t, transcript...)
}

func (s site) shop(t *testing.T) harness.Status {
	t.Helper()
	return s.ModelStatus(t, "shop")
}

// hasMachines waits until status has exactly these machines in shop, and all have started.
func (s site) hasMachines(t *testing.T, ids ...string) harness.Status {
	t.Helper()
	return s.WaitForModel(t, "shop", fmt.Sprint("machines ", ids), func(status harness.Status) error {
		for id, machine := range status.Machines {
			if machine.Agent.Current != "started" || machine.Agent.Life != "" {
				return fmt.Errorf("machine %s is %+v", id, machine.Agent)
			}
		}
		if !slices.Equal(status.IDs(), ids) {
			return fmt.Errorf("there are %v", status.IDs())
		}
		return nil
	})
}

// hasUnits waits until status has exactly these units of web, and all are active and idle.
func (s site) hasUnits(t *testing.T, names ...string) {
	t.Helper()
	s.WaitForModel(t, "shop", fmt.Sprint("units ", names), func(status harness.Status) error {
		web := status.Applications["web"]
		for name, unit := range web.Units {
			if unit.Workload.Current != "active" || unit.Agent.Current != "idle" || unit.Agent.Life != "" {
				return fmt.Errorf("%s is %+v", name, unit)
			}
		}
		if !slices.Equal(web.UnitNames(), names) {
			return fmt.Errorf("there are %v", web.UnitNames())
		}
		return nil
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Output(), text) {
			t.Fatalf("%q is missing from:\n%s", text, result)
		}
	}
}

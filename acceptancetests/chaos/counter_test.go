package chaos

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

//go:embed testdata/dispatch
var dispatch string

// The first unit has a machine to itself, and the other two share one.
var (
	counterUnits = []string{"counter/0", "counter/1", "counter/2"}
	machineOf    = map[string]string{"counter/0": "0", "counter/1": "1", "counter/2": "1"}
)

// site is three controllers.
type site struct {
	*harness.Cluster
	controllers map[string]harness.Node
}

func newSite(t *testing.T) site {
	// This leaves time to kill a leader that has been cut off while it still leads.
	s := site{Cluster: harness.New(t).Bootstrap(t, "local", "chaos", "--config", "ha-election-timeout=1s"), controllers: map[string]harness.Node{}}
	s.MustRun(t, "enable-ha", "--wait")
	for _, id := range s.WaitForControllers(t, "0", "1", "2").IDs() {
		s.controllers[id] = s.Node(t, id)
	}
	return s
}

// roles waits until all three controllers answer.
func (s site) roles(t *testing.T) (leader harness.Node, followers []harness.Node) {
	t.Helper()
	s.WaitForControllers(t, "0", "1", "2")
	leaderID := s.Leader(t)
	for id, node := range s.controllers {
		if id != leaderID {
			followers = append(followers, node)
		}
	}
	return s.controllers[leaderID], followers
}

// counter is an application of the charm in testdata, in a model of its own.
type counter struct {
	site
	model string
	// folder has the journal, and the files through which the test steers hooks.
	folder string
	agents map[string]harness.Node
	// round is the application's one option.
	round int
}

func newCounter(t *testing.T, s site, model string, config ...string) *counter {
	c := &counter{site: s, model: model, folder: t.TempDir(), agents: map[string]harness.Node{}}
	c.MustRun(t, append([]string{"add-model", model}, config...)...)
	c.touch(t, "journal")
	t.Cleanup(func() {
		if text, _ := os.ReadFile(c.path("journal")); t.Failed() {
			t.Logf("the journal of %s:\n%s", model, text)
		}
	})
	return c
}

// deploy returns once the first unit leads and the others have been added.
func (c *counter) deploy(t *testing.T) {
	charm := testcharm.Named("counter").WithMetadata("storage: {data: {type: filesystem, multiple: {range: 1-}}}").With(testcharm.Files{
		"config.yaml": "options: {round: {type: int, default: 0}}\n",
		"dispatch":    strings.Replace(dispatch, "@FOLDER@", c.folder, 1),
	})
	c.MustRun(t, "deploy", charm.Archive(t))
	c.await(t, "the first unit to lead", func(j journal) bool { return len(j.leads) > 0 })
	c.MustRun(t, "add-unit", "counter")
	c.MustRun(t, "add-unit", "counter", "--to", "1")
	for _, id := range []string{"0", "1"} {
		c.agents[id] = c.ModelNode(t, c.model, id)
	}
}

func (c *counter) path(name string) string { return filepath.Join(c.folder, name) }

func (c *counter) touch(t *testing.T, name string) {
	t.Helper()
	check(t, os.WriteFile(c.path(name), nil, 0o600))
}

// note adds a line to the journal.
func (c *counter) note(t *testing.T, subject, event string) {
	t.Helper()
	file, err := os.OpenFile(c.path("journal"), os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	_, err = fmt.Fprintln(file, subject, event)
	check(t, errors.Join(err, file.Close()))
}

func (c *counter) journal(t *testing.T) journal {
	t.Helper()
	text, err := os.ReadFile(c.path("journal"))
	check(t, err)
	j, err := parseJournal(string(text))
	check(t, err)
	return j
}

func (c *counter) await(t *testing.T, what string, happened func(journal) bool) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		if !happened(c.journal(t)) {
			return errors.New("the journal does not show it")
		}
		return nil
	})
}

// hold has a unit's next run of a hook wait, with its changes made. The returned function waits for that run.
func (c *counter) hold(t *testing.T, unit, hook string) (reached func() *hookRun) {
	earlier := len(c.journal(t).runs)
	c.touch(t, "hold-"+filepath.Base(unit)+"-"+hook)
	return func() (held *hookRun) {
		t.Helper()
		c.await(t, unit+" to be held in "+hook, func(j journal) bool {
			i := slices.IndexFunc(j.runs[earlier:], func(r *hookRun) bool { return r.held && r.unit == unit && r.hook == hook })
			if i >= 0 {
				held = j.runs[earlier+i]
			}
			return i >= 0
		})
		return held
	}
}

func (c *counter) release(t *testing.T, held *hookRun) {
	t.Helper()
	check(t, os.Remove(c.path("held-"+held.id)))
}

func (c *counter) changeConfig(t *testing.T) {
	t.Helper()
	c.round++
	c.MustRun(t, "config", "counter", fmt.Sprint("round=", c.round))
}

// holdInConfigChanged returns once a unit is waiting in that hook.
func (c *counter) holdInConfigChanged(t *testing.T, unit string) *hookRun {
	t.Helper()
	reached := c.hold(t, unit, "config-changed")
	c.changeConfig(t)
	return reached()
}

// killAgent kills only the agent. Its hook and its workloads go on.
func (c *counter) killAgent(t *testing.T, machine string) {
	t.Helper()
	c.agents[machine].PowerCut(t)
	c.note(t, machine, "killed")
}

func (c *counter) restartAgent(t *testing.T, machine string) {
	t.Helper()
	c.killAgent(t, machine)
	c.agents[machine].PowerOn(t)
}

// settle waits until the units have started, and have committed a config-changed of the present round.
// It resolves errors, which is quicker than the automatic retry and may race with it.
func (c *counter) settle(t *testing.T, units ...string) {
	t.Helper()
	c.WaitForModel(t, c.model, fmt.Sprint("round ", c.round, " to be committed"), func(s harness.Status) error {
		j := c.journal(t)
		var waiting []error
		for _, unit := range units {
			state := s.Unit(unit).Workload.Current
			if state == "error" {
				c.Run(t, "resolved", unit)
			}
			committed := slices.ContainsFunc(j.runsOf(unit), func(r *hookRun) bool { return r.instances > 0 && r.round == c.round && j.landed(r) })
			if state != "active" || !committed {
				waiting = append(waiting, fmt.Errorf("%s is %+v", unit, s.Unit(unit)))
			}
		}
		return errors.Join(waiting...)
	})
}

// remove begins to remove the application.
func (c *counter) remove(t *testing.T) {
	t.Helper()
	for _, unit := range counterUnits {
		c.note(t, unit, "removed")
	}
	c.MustRun(t, "remove-application", "counter", "--no-prompt", "--destroy-storage")
}

// checkAfterRemoval waits until nothing is left of the application, and judges its journal.
func (c *counter) checkAfterRemoval(t *testing.T) {
	t.Helper()
	c.WaitForModel(t, c.model, "the removal to end", func(s harness.Status) error {
		if instances := c.Instances(); len(s.Applications)+len(s.Machines) > 0 || len(instances) != controllers {
			return fmt.Errorf("status has %+v, and the cloud has %v", s, instances)
		}
		return nil
	})
	// Each hook and workload holds a lock for as long as it has a process.
	for _, name := range []string{"machine-0", "machine-1", "workload-0", "workload-1", "workload-2"} {
		file, err := os.Open(c.path(name))
		check(t, err)
		harness.Eventually(t, "the processes of "+name+" to end", func() error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) })
		check(t, file.Close())
	}
	leader, followers := c.roles(t)
	probe.WaitForSameState(t, append(followers, leader)...)
	for _, table := range []string{"charm", "application", "unit", "unit_state", "unit_event"} {
		if rows := countRows(t, leader, "SELECT count(*) FROM "+table); rows > 0 {
			t.Errorf("table %s still has %d rows", table, rows)
		}
	}
	check(t, c.journal(t).check(counterUnits...))
}

func countRows(t *testing.T, controller harness.Node, query string, args ...any) (count int) {
	t.Helper()
	db, err := probe.OpenState(controller)
	check(t, err)
	check(t, errors.Join(db.QueryRowContext(t.Context(), query, args...).Scan(&count), db.Close()))
	return count
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package damage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

var controllers = []string{"0", "1", "2"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

// waitForOutput waits until a command says all of some texts, whatever its exit status.
func waitForOutput(t *testing.T, c *harness.Cluster, command string, texts ...string) (result harness.Result) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to say %q", command, texts), func() error {
		result = c.Run(t, strings.Fields(command)...)
		for _, text := range texts {
			if !strings.Contains(result.Output(), text) {
				return errors.New(result.String())
			}
		}
		return nil
	})
	return result
}

// members returns raft's voters, by machine.
func members(t *testing.T, c *harness.Cluster) (map[string]string, error) {
	response, err := c.Dial(t).Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
	voters := map[string]string{}
	for _, member := range response.GetMembers() {
		if member.GetVoter() {
			voters[member.GetMachine()] = member.GetId()
		}
	}
	return voters, err
}

// wantRejoin harms a controller, and waits until it votes again under a new id.
func wantRejoin(t *testing.T, c *harness.Cluster, id string, harm func()) {
	t.Helper()
	before, err := members(t, c)
	check(t, err)
	harm()
	harness.Eventually(t, "machine "+id+" to vote under a new id", func() error {
		now, err := members(t, c)
		if _, orphaned := now[""]; err != nil || orphaned || len(now) != len(controllers) || now[id] == before[id] {
			return fmt.Errorf("the voters are %v (%v)", now, err)
		}
		return nil
	})
}

func setAside(t *testing.T, node harness.Node) []string {
	folders, err := filepath.Glob(filepath.Join(node.Dir, "damaged-*"))
	check(t, err)
	return folders
}

func TestADamagedControllerRejoinsAndNothingIsObeyed(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "-n", "3", "--wait")
	c.MustRun(t, "remove-machine", "5", "--force", "--no-prompt", "--wait")
	nodes := map[string]harness.Node{}
	for _, id := range c.Status(t).IDs() {
		nodes[id] = c.Node(t, id)
	}
	wantWhole := func(t *testing.T) {
		t.Helper()
		c.WaitForControllers(t, controllers...)
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])
		c.WaitForAgents(t, "started", "3", "4")
	}
	wantWhole(t)

	step(t, "one flipped bit, which turns a removal of 5 into one of 4", func(t *testing.T) {
		wantRejoin(t, c, "1", func() {
			nodes["1"].PowerCut(t)
			probe.Overwrite(t, probe.RaftLog(t, nodes["1"]), `"ids":["5"]`, `"ids":["4"]`)
			nodes["1"].PowerOn(t)
		})
		wantWhole(t)
		waitForOutput(t, c, "status", "its replica was damaged", "fails its checksum")
		kept := setAside(t, nodes["1"])
		if logs, _ := filepath.Glob(filepath.Join(nodes["1"].Dir, "damaged-*", "replica", "*.raft")); len(kept) != 1 || len(logs) != 1 {
			t.Fatalf("it kept %v, with the logs %v", kept, logs)
		}
		waitForOutput(t, c, "doctor", "machine 1: its replica was damaged", "delete "+kept[0])

		check(t, os.RemoveAll(kept[0]))
		waitForOutput(t, c, "doctor", "3 controllers have the same database rows")
	})

	step(t, "a log that is cut short, while another controller is down", func(t *testing.T) {
		wantRejoin(t, c, "2", func() {
			nodes["1"].PowerCut(t)
			nodes["2"].PowerCut(t)
			check(t, os.Truncate(probe.RaftLog(t, nodes["2"]), int64(2*os.Getpagesize())))
			nodes["2"].PowerOn(t)
			waitForOutput(t, c, "status", "its replica is damaged (the raft log is cut short")
			waitForOutput(t, c, "doctor", "machine 2: its replica is damaged (the raft log is cut short")
			if kept := setAside(t, nodes["2"]); len(kept) > 0 {
				t.Fatalf("with no majority, it has set aside %v", kept)
			}
			nodes["1"].PowerOn(t)
		})
		wantWhole(t)
	})

	step(t, "rows that differ from the majority's, on the leader", func(t *testing.T) {
		leader := c.Leader(t)
		wantRejoin(t, c, leader, func() {
			probe.Tamper(t, nodes[leader], `UPDATE machine SET record = json_set(record, '$.label', 'odd') WHERE id = '3'`)
			waitForOutput(t, c, "doctor", "machine "+leader+": its replica was damaged (its rows at entry")
		})
		wantWhole(t)
	})

	step(t, "rows that differ, with no majority to decide", func(t *testing.T) {
		nodes["2"].PowerCut(t)
		wantRejoin(t, c, "0", func() {
			probe.Tamper(t, nodes["0"], `UPDATE machine SET record = json_set(record, '$.label', 'odd') WHERE id = '3'`)
			if result := waitForOutput(t, c, "doctor", "the controllers' database rows differ", "no majority of the voters agree"); result.Code == 0 {
				t.Errorf("doctor is content:\n%s", result)
			}
			c.MustRun(t, "model-config", "provisioning-retries=5")
			nodes["2"].PowerOn(t)
		})
		wantWhole(t)
	})
}

func TestADamagedSoleControllerSaysToRestore(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	backup := filepath.Join(c.Home, "backup.tar")
	c.MustRun(t, "create-backup", "--filename", backup, "--unencrypted")
	node := c.Node(t, "0")
	node.PowerCut(t)
	log := probe.RaftLog(t, node)
	probe.Overwrite(t, log, `"count":2`, `"count":3`)
	node.PowerOn(t)

	for _, command := range []string{"status", "doctor", "enable-ha"} {
		if result := waitForOutput(t, c, command, "the only controller, is damaged", "fails its checksum", "muster restore-backup"); result.Code == 0 {
			t.Errorf("it succeeded:\n%s", result)
		}
	}
	if _, err := os.Stat(log); err != nil || len(setAside(t, node)) > 0 {
		t.Errorf("its files have moved: %v", err)
	}

	runbook.Follow(t, c, "A controller's state is damaged", map[string]string{"BACKUP": backup})
	c.WaitForAgents(t, "started", "0", "1", "2")
}

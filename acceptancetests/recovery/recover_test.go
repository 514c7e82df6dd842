package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestRecoveryFromALostMajority(t *testing.T) {
	t.Parallel()
	c, nodes := threeAndOne(t)
	survivor := nodes[0]
	recoverIn := func(t *testing.T, node harness.Node, input string) harness.Result {
		return runbook.Musterd(t, input, "recover", "--data-dir", node.Dir)
	}

	step(t, "is refused while it is not needed", func(t *testing.T) {
		wantRefusal(t, recoverIn(t, survivor, "y\n"), "stop the agent first")
		survivor.PowerCut(t)
		wantRefusal(t, recoverIn(t, survivor, "y\n"), "the cluster is alive")
		nodes[1].PowerCut(t)
		wantRefusal(t, recoverIn(t, survivor, "y\n"), "machines 0, 2 are a majority")
		nodes[2].PowerCut(t)
	})
	step(t, "changes nothing without a yes", func(t *testing.T) {
		before, err := os.ReadFile(filepath.Join(survivor.Dir, "agent.json"))
		must(t, err)
		wantRefusal(t, recoverIn(t, survivor, "n\n"), "not released:\n  machine 1 of model controller ("+filepath.Base(nodes[1].Dir)+")\n  machine 2 of")
		after, err := os.ReadFile(filepath.Join(survivor.Dir, "agent.json"))
		must(t, err)
		if string(before) != string(after) || instanceOf(t, survivor).Mark.Generation != 1 {
			t.Fatal("the config or the mark has changed")
		}
	})
	step(t, "keeps a copy, and stops a second survivor doing the same", func(t *testing.T) {
		runbook.Follow(t, c, "A majority is down", map[string]string{"DIR": survivor.Dir})
		if logs, _ := filepath.Glob(filepath.Join(survivor.Dir, "before-generation-2", "replica", "*.raft")); len(logs) != 1 {
			t.Errorf("kept logs: %v", logs)
		}
		probe.WantPrivate(t, probe.ReplicaDir(survivor))
		probe.WantPrivate(t, filepath.Join(survivor.Dir, "before-generation-2"))
		wantRefusal(t, recoverIn(t, nodes[1], "y\n"), "elsewhere, as generation 2")
	})
	step(t, "a client that has not heard of it cannot kill it by mistake", func(t *testing.T) {
		wantRefusal(t, c.Run(t, "kill-controller", "test", "--no-prompt"), "muster reconnect")
		wantRefusal(t, c.Run(t, "reconnect", "--generation", "0"), "a number from 1")
		// No controller answers, so only the operator's word will do.
		c.MustRun(t, "reconnect", "--generation", "2")
		result := c.RunWithInput(t, "n\n", "kill-controller", "test")
		if wantRefusal(t, result, filepath.Base(survivor.Dir)); strings.Contains(result.Output(), "generation") {
			t.Errorf("it did not get as far as asking:\n%s", result)
		}
	})
	step(t, "brings back a cluster that grows", func(t *testing.T) {
		survivor.PowerOn(t)
		c.WaitForControllers(t, "0")
		runbook.Follow(t, c, "After a recovery", nil)
		c.WaitForControllers(t, "0", "4", "5")
		c.WaitForAgents(t, "started", "3")
		waitForGeneration(t, 2, nodes...)
	})
	step(t, "an old controller returns as an ordinary machine", func(t *testing.T) {
		nodes[1].PowerOn(t)
		c.WaitForAgents(t, "started", "1")
		harness.Eventually(t, "its replica to go", func() error {
			if _, err := os.Stat(filepath.Join(nodes[1].Dir, "replica")); err == nil {
				return fmt.Errorf("%s has one", nodes[1].Dir)
			}
			return nil
		})
	})
	step(t, "the client can still kill it", func(t *testing.T) {
		c.MustRun(t, "kill-controller", "test", "--no-prompt")
		wantList(t, "instances", c.Instances())
	})
}

func TestControllersOnNewAddresses(t *testing.T) {
	t.Parallel()
	c, nodes := threeAndOne(t)
	controllerOf := func(t *testing.T, id string) (*musterv1.ControllerStatus, error) {
		cluster, err := c.Dial(t).Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
		if i := slices.IndexFunc(cluster.GetMachines(), func(m *musterv1.Machine) bool { return m.GetId() == id }); i >= 0 {
			return cluster.GetMachines()[i].GetController(), nil
		}
		return nil, fmt.Errorf("machine %s is not shown: %w", id, err)
	}

	step(t, "one keeps its id, and its peers find it", func(t *testing.T) {
		before, err := controllerOf(t, "2")
		must(t, err)
		nodes[2].PowerCut(t)
		address := readdress(t, nodes[2])
		nodes[2].PowerOn(t)
		harness.Eventually(t, "the new peer address", func() error {
			after, err := controllerOf(t, "2")
			if err == nil && (after.GetPeerAddress() != address+":17071" || after.GetMember() != before.GetMember()) {
				err = fmt.Errorf("it is %v, and was %v", after, before)
			}
			return err
		})
		// Only a member in touch with the leader can answer this.
		moved := c.Dial(t, address+":17070")
		harness.Eventually(t, "it to answer there", func() error {
			_, err := moved.Controller().GetControllerConfig(harness.Context(t), &musterv1.GetControllerConfigRequest{})
			return err
		})
		c.WaitForControllers(t, "0", "1", "2")
	})
	step(t, "one that stays down is replaced", func(t *testing.T) {
		nodes[2].PowerCut(t)
		runbook.Follow(t, c, "One controller is down", map[string]string{"MACHINE": "2"})
		c.WaitForControllers(t, "0", "1", "4")
		nodes[2] = c.Node(t, "4")
	})
	step(t, "when all move, one command restores quorum", func(t *testing.T) {
		each(t, nodes[:3], harness.Node.PowerCut)
		address := readdress(t, nodes[0])
		readdress(t, nodes[1])
		readdress(t, nodes[2])
		wantOutput(t, runbook.Follow(t, c, "A majority is down", map[string]string{"DIR": nodes[0].Dir}), "muster reconnect "+address)
		nodes[0].PowerOn(t)
		harness.Eventually(t, "the controller to answer", func() error {
			_, err := c.Dial(t, address+":17070").Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
			return err
		})
		runbook.Follow(t, c, "Every controller has a new address", map[string]string{"ADDRESS": address})
		c.WaitForControllers(t, "0")
		c.WaitForAgents(t, "started", "3")
	})
	step(t, "a machine that cannot be reached is redirected by hand", func(t *testing.T) {
		wantRefusal(t, runbook.Musterd(t, "", "redirect", instanceOf(t, nodes[3]).Address.String(), "--data-dir", nodes[1].Dir), "no controller of this cluster")
		for _, node := range nodes[1:3] {
			runbook.Follow(t, c, "A machine does not find the controller", map[string]string{
				"DIR": node.Dir, "ADDRESS": instanceOf(t, nodes[0]).Address.String(),
			})
			node.PowerOn(t)
		}
		c.WaitForAgents(t, "started", "1", "4")
	})
	step(t, "former controllers become controllers again", func(t *testing.T) {
		runbook.Follow(t, c, "Use the former controllers again", map[string]string{"MACHINES": "1,4"})
		c.WaitForControllers(t, "0", "1", "4")
	})
}

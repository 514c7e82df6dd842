package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestFromBootstrapToDestruction(t *testing.T) {
	t.Parallel()
	c := oneController(t)

	step(t, "bootstrap returns with machine 0 started", func(t *testing.T) {
		if machine := c.Status(t).Machines["0"]; machine.Agent.Current != "started" || machine.Vote != "has-vote" || !machine.Leader {
			t.Fatalf("machine 0 is %+v", machine)
		}
	})

	step(t, "enable-ha --wait returns with three votes in three zones", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "enable-ha", "--wait"), "maintaining machines: 0\n", "adding machines: 1, 2\n")
		status := c.Status(t)
		wantList(t, "voters", status.WithVote("has-vote"), "0", "1", "2")
		var zones []string
		for _, machine := range status.Machines {
			zones = append(zones, regexp.MustCompile(`availability-zone=\S+`).FindString(machine.Hardware))
		}
		slices.Sort(zones)
		wantList(t, "zones", zones, "availability-zone=a", "availability-zone=b", "availability-zone=c")
	})

	step(t, "add-machine --wait returns with the machines started", func(t *testing.T) {
		wantList(t, "created", created(c.MustRun(t, "add-machine", "-n", "2", "--wait")), "3", "4")
		for id, machine := range c.Status(t).Machines {
			if machine.Agent.Current != "started" || (machine.Vote == "") != (id >= "3") {
				t.Errorf("machine %s is %+v", id, machine)
			}
		}
		wantMachines(t, c, "0", "1", "2", "3", "4")
	})

	step(t, "reports show the votes and the leader", func(t *testing.T) {
		c.WaitForControllers(t, "0", "1", "2")
		table := c.MustRun(t, "status", "-m", "controller")
		if strings.Count(table.Stdout, "has-vote") != 3 || !strings.Contains(table.Stdout, "leader") {
			t.Errorf("want three votes and a leader:\n%s", table)
		}
		wantOutput(t, c.MustRun(t, "status", "--format", "yaml"), "juju-status:", "controller-member-status: has-vote", "applications: {}")
		wantOutput(t, c.MustRun(t, "show-machine", "3"), c.Status(t).Machines["3"].InstanceID)
		shown := c.Show(t)
		wantList(t, "controller machines", shown.IDs(), "0", "1", "2")
		for id, machine := range shown.Machines {
			if machine.HAStatus != "ha-enabled" {
				t.Errorf("machine %s is %+v", id, machine)
			}
		}
		if len(shown.Details.APIEndpoints) != 3 {
			t.Errorf("the endpoints are %v; want three", shown.Details.APIEndpoints)
		}
	})

	step(t, "an idle cluster writes nothing", func(t *testing.T) {
		client := c.Dial(t)
		appliedIndex := func() uint64 {
			controller, err := client.Controller().GetController(harness.Context(t), &musterv1.GetControllerRequest{})
			if err != nil {
				t.Fatal(err)
			}
			return controller.GetAppliedIndex()
		}
		// The last writes of the set-up may still be on their way, so the quiet
		// spell need not begin at once. Reading must not disturb it.
		index, since := appliedIndex(), time.Now()
		harness.Eventually(t, "five seconds without a write", func() error {
			if now := appliedIndex(); now != index {
				index, since = now, time.Now()
			}
			if time.Since(since) < 5*time.Second {
				return fmt.Errorf("the log has reached entry %d", index)
			}
			return nil
		})
		c.MustRun(t, "model-config", "provisioning-retries=4")
		if appliedIndex() <= index {
			t.Errorf("a write left the applied index at %d, so it proves nothing", index)
		}
	})

	step(t, "destroy-controller asks first", func(t *testing.T) {
		c.RunWithInput(t, "no\n", "destroy-controller", c.Name)
		c.MustFail(t, "destroy-controller", c.Name)
		wantMachines(t, c, "0", "1", "2", "3", "4")
		c.WaitForControllers(t, "0", "1", "2")
	})

	step(t, "destroy-controller leaves nothing, though some machines are off", func(t *testing.T) {
		c.MustRun(t, "model-config", slowBoot)
		c.Node(t, addMachine(t, c))
		for _, node := range nodesOf(t, c, "4", without([]string{"0", "1", "2"}, c.Leader(t))[0]) {
			node.PowerCut(t)
		}
		c.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
		wantList(t, "instances", c.Instances())
		wantList(t, "controllers", c.Controllers(t))
		c.WaitForNoProcesses(t)
	})
}

func TestTwoClustersRunSideBySide(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	first, second := s.Bootstrap(t, "local", "first"), s.Bootstrap(t, "local", "second")
	wantList(t, "controllers", s.Controllers(t), "first", "second")

	s.MustRun(t, "enable-ha", "-c", "first", "--wait")
	s.MustRun(t, "add-machine", "--wait")
	wantList(t, "machines of the first", first.Status(t).IDs(), "0", "1", "2")
	wantList(t, "machines of the second", second.Status(t).IDs(), "0", "1")

	s.MustRun(t, "destroy-controller", "first", "--no-prompt")
	wantList(t, "controllers", s.Controllers(t), "second")
	second.WaitForAgents(t, "started", "0", "1")
	wantMachines(t, second, "0", "1")
}

func TestClientWithOneOldAddressLearnsTheOthers(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	first := c.Node(t, "0")
	client := c.Dial(t)
	file := filepath.Join(c.Data, "controllers", c.Name, "controller.json")
	oldFile, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "1", "2")

	// The command is now where a colleague's would be, who last ran it before enable-ha.
	if err := os.WriteFile(file, oldFile, 0o600); err != nil {
		t.Fatal(err)
	}
	c.MustRun(t, "status")
	if _, err := client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: model}); err != nil {
		t.Fatal(err)
	}
	first.PowerCut(t)

	addMachine(t, c, "--wait")
	if _, err := client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: model}); err != nil {
		t.Errorf("the Go client did not find the other controllers: %v", err)
	}
}

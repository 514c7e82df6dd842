package cluster

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	model = "controller"
	// slowBoot keeps new machines booting until the test calls FinishBoot.
	slowBoot = "boot-delay=1h"
	fastBoot = "boot-delay=0s"
)

func oneController(t *testing.T) *harness.Cluster {
	t.Helper()
	return harness.New(t).Bootstrap(t, "local", "test")
}

func threeControllers(t *testing.T) *harness.Cluster {
	t.Helper()
	c := oneController(t)
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "1", "2")
	return c
}

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

// waitForHAStatus waits, since each new leader judges the members afresh.
func waitForHAStatus(t *testing.T, c *harness.Cluster, id, want string) {
	t.Helper()
	harness.Eventually(t, "show-controller to have machine "+id+" as "+want, func() error {
		if machine := c.Show(t).Machines[id]; machine.HAStatus != want {
			return fmt.Errorf("it is %+v", machine)
		}
		return nil
	})
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func wantOutput(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Output(), text) {
			t.Errorf("the output lacks %q:\n%s", text, result)
		}
	}
}

var ipAddress = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+(:\d+)?`)

// namesMachine reports whether text has the id as a word of its own.
func namesMachine(text, id string) bool {
	return regexp.MustCompile(`\b` + id + `\b`).MatchString(ipAddress.ReplaceAllString(text, ""))
}

// wantMachines checks that the model has exactly these machines, and the cloud
// exactly their instances.
func wantMachines(t *testing.T, c *harness.Cluster, ids ...string) {
	t.Helper()
	wantList(t, "machines", c.Status(t).IDs(), ids...)
	c.WaitFor(t, "one instance for each machine", func(s harness.Status) error {
		var recorded []string
		for _, machine := range s.Machines {
			recorded = append(recorded, machine.InstanceID)
		}
		if slices.Sort(recorded); !slices.Equal(recorded, c.Instances()) {
			return fmt.Errorf("the machines have %v, and the cloud %v", recorded, c.Instances())
		}
		return nil
	})
}

func wantReleased(t *testing.T, node harness.Node) {
	t.Helper()
	if node.Exists() {
		t.Errorf("%s is still there", node.Dir)
	}
}

func without(ids []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(unwanted, id) })
}

func nodesOf(t *testing.T, c *harness.Cluster, ids ...string) map[string]harness.Node {
	t.Helper()
	nodes := map[string]harness.Node{}
	for _, id := range ids {
		nodes[id] = c.Node(t, id)
	}
	return nodes
}

// restart cuts the power of all the nodes, and only then restores it.
func restart(t *testing.T, nodes map[string]harness.Node) {
	t.Helper()
	for _, node := range nodes {
		node.PowerCut(t)
	}
	for _, node := range nodes {
		node.PowerOn(t)
	}
}

func addressOf(t *testing.T, c *harness.Cluster, id, port string) string {
	t.Helper()
	status := c.WaitFor(t, "machine "+id+" to have an address", func(s harness.Status) error {
		if len(s.Machines[id].Addresses) == 0 {
			return fmt.Errorf("it is %+v", s.Machines[id])
		}
		return nil
	})
	return net.JoinHostPort(status.Machines[id].Addresses[0], port)
}

var createdLine = regexp.MustCompile(`created machine (\d+)`)

func created(result harness.Result) []string {
	var ids []string
	for _, match := range createdLine.FindAllStringSubmatch(result.Stderr, -1) {
		ids = append(ids, match[1])
	}
	return ids
}

func addMachine(t *testing.T, c *harness.Cluster, flags ...string) string {
	t.Helper()
	result := c.MustRun(t, append([]string{"add-machine"}, flags...)...)
	ids := created(result)
	if len(ids) != 1 {
		t.Fatalf("want one new machine:\n%s", result)
	}
	return ids[0]
}

// remove removes machines, without force, and waits until they have gone.
func remove(t *testing.T, c *harness.Cluster, ids ...string) {
	t.Helper()
	c.MustRun(t, append([]string{"remove-machine", "--no-prompt", "--wait"}, ids...)...)
	status := c.Status(t)
	wantList(t, "machines after remove-machine --wait", status.IDs(), without(status.IDs(), ids...)...)
}

// beginRemoval returns the moment the removal is committed, which is sooner than
// a command could exit.
func beginRemoval(t *testing.T, c *harness.Cluster, id string) {
	t.Helper()
	request := &musterv1.RemoveMachinesRequest{Model: model, Machines: []string{id}}
	if _, err := c.Dial(t).Machines().RemoveMachines(harness.Context(t), request); err != nil {
		t.Fatalf("removing machine %s: %v", id, err)
	}
}

func standbyOf(t *testing.T, status harness.Status) string {
	t.Helper()
	standbys := status.WithVote("no-vote")
	if len(standbys) != 1 {
		t.Fatalf("the standbys are %v; want one", standbys)
	}
	return standbys[0]
}

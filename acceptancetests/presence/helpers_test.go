package presence

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q is missing from:\n%s", part, text)
	}
	return nil
}

// threeControllers returns controllers 0, 1 and 2, and machines 3 and 4, with their nodes.
func threeControllers(t *testing.T) (*harness.Cluster, map[string]harness.Node) {
	t.Helper()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	nodes := map[string]harness.Node{}
	for _, id := range c.WaitForControllers(t, "0", "1", "2").IDs() {
		nodes[id] = c.Node(t, id)
	}
	return c, nodes
}

// agentOf asks the controller at an address, or any, about a machine's agent.
func agentOf(t *testing.T, c *harness.Cluster, id string, address ...string) *musterv1.AgentStatus {
	t.Helper()
	client := c.Dial(t, address...)
	defer client.Close()
	var agent *musterv1.AgentStatus
	harness.Eventually(t, "the status of machine "+id, func() error {
		status, err := client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: "controller", Machines: []string{id}})
		if err == nil {
			agent = status.GetMachines()[0].GetAgent()
		}
		return err
	})
	return agent
}

// agentFile is part of a node's agent.json.
type agentFile struct {
	CACert      string   `json:"ca-cert"`
	Addresses   []string `json:"api-addresses"`
	Key         string   `json:"key"`
	Certificate string   `json:"certificate"`
}

func readAgentFile(t *testing.T, node harness.Node) (file agentFile) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
	must(t, err)
	must(t, json.Unmarshal(content, &file))
	return file
}

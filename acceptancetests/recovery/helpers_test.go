package recovery

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// step runs one part of a story, and ends the story if it fails.
func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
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

func wantRefusal(t *testing.T, result harness.Result, text string) {
	t.Helper()
	if result.Code <= 0 {
		t.Fatalf("not refused:\n%s", result)
	}
	wantOutput(t, result, text)
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// instanceFile is part of what the local cloud records of an instance.
type instanceFile struct {
	Address netip.Addr
	Mark    struct{ Generation int }
}

func instanceOf(t *testing.T, node harness.Node) (instance instanceFile) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(node.Dir, "instance.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &instance))
	return instance
}

// readdress gives a local instance another loopback address, and returns it.
func readdress(t *testing.T, node harness.Node) string {
	t.Helper()
	old := instanceOf(t, node).Address
	// The cloud itself hands out only the upper half of 127.0.0.0/8.
	octets := old.As4()
	octets[1] = octets[1]&0x7f | 1
	moved := netip.AddrFrom4(octets).String()
	path := filepath.Join(node.Dir, "instance.json")
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path+".edited", []byte(strings.Replace(string(text), old.String(), moved, 1)), 0o600))
	must(t, os.Rename(path+".edited", path))
	return moved
}

func waitForGeneration(t *testing.T, generation int, nodes ...harness.Node) {
	t.Helper()
	for _, node := range nodes {
		harness.Eventually(t, "the instance to be marked afresh", func() error {
			if got := instanceOf(t, node).Mark.Generation; got != generation {
				return fmt.Errorf("%s is of generation %d", node.Dir, got)
			}
			return nil
		})
	}
}

// waitUntilListening waits until agents know where to listen for a redirect.
func waitUntilListening(t *testing.T, nodes ...harness.Node) {
	t.Helper()
	for _, node := range nodes {
		harness.Eventually(t, "the agent to learn its address", func() error {
			text, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
			if err == nil && !strings.Contains(string(text), "redirect-addresses") {
				err = fmt.Errorf("%s has none", node.Dir)
			}
			return err
		})
	}
}

func nodesOf(t *testing.T, c *harness.Cluster, ids ...string) []harness.Node {
	t.Helper()
	nodes := make([]harness.Node, len(ids))
	for i, id := range ids {
		nodes[i] = c.Node(t, id)
	}
	return nodes
}

func each(t *testing.T, nodes []harness.Node, act func(harness.Node, testing.TB)) {
	t.Helper()
	for _, node := range nodes {
		act(node, t)
	}
}

// threeAndOne returns controllers 0, 1 and 2, and machine 3.
func threeAndOne(t *testing.T) (*harness.Cluster, []harness.Node) {
	t.Helper()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "--wait")
	c.WaitForControllers(t, "0", "1", "2")
	nodes := nodesOf(t, c, "0", "1", "2", "3")
	waitUntilListening(t, nodes...)
	return c, nodes
}

package damage

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// dialAsAgent returns a client with a node's certificate, which starts from one address.
func dialAsAgent(t *testing.T, node harness.Node, address string) *api.Client {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
	check(t, err)
	var file struct {
		CACert           string `json:"ca-cert"`
		Key, Certificate string
	}
	check(t, json.Unmarshal(content, &file))
	certificate, err := tls.X509KeyPair([]byte(file.Certificate), []byte(file.Key))
	check(t, err)
	client, err := api.New(api.Config{
		Addresses: []string{address}, CACert: file.CACert, Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
	})
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestOneReplicaCannotHaveAnAgentEraseItself(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "enable-ha", "--wait")
	c.MustRun(t, "add-machine", "--wait")
	leader := c.Leader(t)
	followers := slices.DeleteFunc(slices.Clone(controllers), func(id string) bool { return id == leader })
	machine, odd := c.Node(t, "3"), c.Node(t, followers[0])
	address := c.Status(t).Machines[followers[0]].Addresses[0] + ":17070"
	probe.WaitForSameState(t, c.Node(t, leader), odd)
	// With one of three down, no comparison can stop the odd one.
	c.Node(t, followers[1]).PowerCut(t)
	probe.Tamper(t, odd, `UPDATE machine SET life = 'dead', record = json_set(record, '$.life', 'dead') WHERE id = '3'`)

	harness.Eventually(t, "the odd controller to withhold the removal", func() error {
		stream, err := dialAsAgent(t, machine, address).Agent().Attach(harness.Context(t), &musterv1.AttachRequest{})
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		if stream.Receive() && stream.Msg().GetRemoved() {
			t.Fatal("the agent was told to erase itself")
		}
		if err := stream.Err(); err == nil || !strings.Contains(err.Error(), "a majority of the controllers has not confirmed") {
			return fmt.Errorf("got %v", err)
		}
		return nil
	})
}

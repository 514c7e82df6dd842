package presence

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const refusal = "refused as a duplicate"

// bootCopy starts an agent in a copy of a node's folder.
func bootCopy(t *testing.T, c *harness.Cluster, node harness.Node) harness.Node {
	t.Helper()
	copied := node
	copied.Dir = filepath.Join(c.Home, "copy-of-"+filepath.Base(node.Dir))
	// The original stands still, so that no file goes while it is being copied.
	node.Freeze(t)
	output, err := exec.CommandContext(t.Context(), "cp", "-a", node.Dir, copied.Dir).CombinedOutput()
	node.Thaw(t)
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	must(t, os.Remove(filepath.Join(copied.Dir, "musterd.log")))
	copied.PowerOn(t)
	return copied
}

func waitForRefusal(t *testing.T, c *harness.Cluster, id string, copied harness.Node) {
	t.Helper()
	harness.Eventually(t, "the copy to log its refusal", func() error { return has(copied.Log(), refusal) })
	harness.Eventually(t, "status to report the copy", func() error { return has(agentOf(t, c, id).GetMessage(), "duplicate agent at 127.") })
}

// answerer returns the arguments of the agent that runs a machine's commands.
func answerer(t *testing.T, c *harness.Cluster, id string) string {
	t.Helper()
	return c.Run(t, "exec", "--machine", id, `tr '\0' ' ' </proc/$PPID/cmdline`).Output()
}

func TestACopyOfAMachineIsRefused(t *testing.T) {
	t.Parallel()
	c, nodes := threeControllers(t)
	original := nodes["3"]
	copied := bootCopy(t, c, original)
	neverAttached := func(t *testing.T, node harness.Node) {
		t.Helper()
		if has(node.Log(), `msg="attached to a controller"`) == nil {
			t.Fatalf("the copy has attached:\n%s", node.Log())
		}
	}

	step(t, "and reported, and the original answers", func(t *testing.T) {
		waitForRefusal(t, c, "3", copied)
		must(t, has(c.MustFail(t, "doctor").Stdout, "duplicate agent at 127."))
		must(t, has(answerer(t, c, "3"), original.Dir))
	})
	step(t, "across a change of leader", func(t *testing.T) {
		leader := nodes[c.Leader(t)]
		leader.PowerCut(t)
		waitForRefusal(t, c, "3", copied)
		must(t, has(answerer(t, c, "3"), original.Dir))
		neverAttached(t, copied)
		leader.PowerOn(t)
		c.WaitForControllers(t, "0", "1", "2")
	})
	step(t, "the original answers once the copy has stopped", func(t *testing.T) {
		copied.PowerCut(t)
		must(t, has(answerer(t, c, "3"), original.Dir))
		earlier := len(copied.Log())
		copied.PowerOn(t)
		harness.Eventually(t, "the copy to be refused again", func() error { return has(copied.Log()[earlier:], refusal) })
	})
	step(t, "it does not stand in for an original that is down", func(t *testing.T) {
		original.PowerCut(t)
		c.WaitForAgents(t, "down", "3")
		harness.Eventually(t, "doctor to report the copy", func() error { return has(c.MustFail(t, "doctor").Stdout, "if the machine has moved") })
		neverAttached(t, copied)
	})
	step(t, "unless it is restarted, and then it yields when the original is back", func(t *testing.T) {
		copied.PowerCut(t)
		copied.PowerOn(t)
		harness.Eventually(t, "the copy to attach", func() error { return has(answerer(t, c, "3"), copied.Dir) })
		original.PowerOn(t)
		waitForRefusal(t, c, "3", copied)
		must(t, has(answerer(t, c, "3"), original.Dir))
	})
	step(t, "it erases nothing when the machine is removed", func(t *testing.T) {
		c.MustRun(t, "remove-machine", "3", "--no-prompt", "--wait")
		client := agentClient(t, copied, func() api.AgentProcess { return api.AgentProcess{Run: "copy", Refused: true} })
		if _, err := attach(t.Context(), client); connect.CodeOf(err) != connect.CodeAlreadyExists {
			t.Errorf("a refused agent got %v", err)
		}
		copied.Scrap(t)
	})
	step(t, "a copy of a controller stops its replica", func(t *testing.T) {
		copied := bootCopy(t, c, nodes["1"])
		waitForRefusal(t, c, "1", copied)
		nodes["1"].PowerCut(t)
		c.WaitForAgents(t, "down", "1")
		// It would find its ports taken if the copy were still trying for them.
		nodes["1"].PowerOn(t)
		c.WaitForControllers(t, "0", "1", "2")
		must(t, has(answerer(t, c, "1"), nodes["1"].Dir))
		neverAttached(t, copied)
		copied.Scrap(t)
		must(t, has(answerer(t, c, "1"), nodes["1"].Dir))
	})
}

// agentClient has a node's certificate. With no process, it calls as release 0.1.0 does.
func agentClient(t *testing.T, node harness.Node, process func() api.AgentProcess, addresses ...string) *api.Client {
	t.Helper()
	file := readAgentFile(t, node)
	certificate, err := tls.X509KeyPair([]byte(file.Certificate), []byte(file.Key))
	must(t, err)
	client, err := api.New(api.Config{
		Addresses: append(addresses, file.Addresses...), CACert: file.CACert, Process: process, Spread: true,
		Certificate: func() (*tls.Certificate, error) { return &certificate, nil },
	})
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// attach returns a stream that has brought its first assignment.
func attach(ctx context.Context, client *api.Client) (*connect.ServerStreamForClient[musterv1.AttachResponse], error) {
	stream, err := client.Agent().Attach(ctx, &musterv1.AttachRequest{})
	if err == nil && !stream.Receive() {
		err = errors.Join(stream.Err(), stream.Close())
	}
	return stream, err
}

func TestAgentsThatDoNotNameTheirProcess(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-machine", "--wait")
	node := c.Node(t, "1")
	node.PowerCut(t)
	first, second := agentClient(t, node, nil), agentClient(t, node, nil)
	stream, err := attach(harness.Context(t), first)
	must(t, err)

	step(t, "the second is refused, and so are its other calls", func(t *testing.T) {
		refused := make(chan error, 1)
		go func() {
			_, err := attach(t.Context(), second)
			refused <- err
		}()
		for stream.Receive() && stream.Msg().GetErrand() == nil {
		}
		// An agent tries to take any ticket, and that shows it to be alive.
		_, _ = first.Errands().TakeErrand(t.Context(), &musterv1.TakeErrandRequest{Ticket: stream.Msg().GetErrand()})
		if err := <-refused; connect.CodeOf(err) != connect.CodeAlreadyExists {
			t.Fatalf("attaching: %v", err)
		}
		if _, err := second.Agent().ReportStarted(t.Context(), &musterv1.ReportStartedRequest{Version: "9"}); connect.CodeOf(err) != connect.CodeAlreadyExists {
			t.Fatalf("reporting: %v", err)
		}
	})
	step(t, "a stream that is left half open does not keep a rebooted agent out", func(t *testing.T) {
		node.PowerOn(t)
		for stream.Receive() {
		}
		must(t, has(stream.Err().Error(), "another agent has attached"))
		must(t, has(answerer(t, c, "1"), node.Dir))
		if has(node.Log(), refusal) == nil {
			t.Errorf("it was taken for a duplicate:\n%s", node.Log())
		}
	})
}

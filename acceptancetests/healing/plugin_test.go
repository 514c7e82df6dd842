package healing

import (
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
)

func TestAPluginThatHangsIsRelaunched(t *testing.T) {
	t.Parallel()
	c := bootstrap(t)
	node := c.Node(t, "0")
	plugin := func() (pid int) {
		harness.Eventually(t, "a plugin", func() (err error) {
			pid, err = probe.Plugin(t, node)
			return err
		})
		return pid
	}
	// The plugin has answered once this has an instance, so it hangs in a call and not in its launch.
	c.MustRun(t, "model-config", slowBoot)
	c.MustRun(t, "add-machine")
	c.Node(t, "1")
	c.MustRun(t, "model-config", "provider-call-timeout=2s")
	agent, hung := probe.Agent(t, node), plugin()
	const elected = "entering leader state"
	elections := strings.Count(node.Log(), elected)
	if elections == 0 {
		t.Fatalf("the log lacks %q", elected)
	}

	if err := syscall.Kill(hung, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	c.MustRun(t, "add-machine")
	c.wantWrite(t, 7)
	c.Node(t, "2")

	if !strings.Contains(node.Log(), "killing a plugin that hung") {
		t.Error("the agent did not say that the plugin hung")
	}
	if plugin() == hung || syscall.Kill(hung, 0) == nil {
		t.Errorf("process %d is still there", hung)
	}
	if probe.Agent(t, node) != agent || strings.Count(node.Log(), elected) != elections {
		t.Error("the agent or its replica restarted")
	}
	c.MustRun(t, "model-config", "--reset", "provider-call-timeout")
	c.waitForInstances(t, "0", "1", "2")
}

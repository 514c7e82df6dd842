//go:build dist

package packages

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// The kernel is not taught to run foreign programs, so the agent is started by
// hand, and is given no job that needs a plugin.
func TestForeignAgentJoinsAndKeepsAReplica(t *testing.T) {
	qemu, err := exec.LookPath(map[string]string{"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"}[foreignArch()])
	if err != nil {
		t.Fatalf("%v; on Debian or Ubuntu: apt install qemu-user", err)
	}
	archive, _ := unpack(t, "../../dist", foreignArch(), t.TempDir())
	c := harness.New(t).Bootstrap(t, "local", "mixed", "--config", "ha-election-timeout=2s")
	c.Setenv("QEMU", qemu)
	c.Setenv("FOREIGN", filepath.Join(archive, "bin"))

	c.MustRun(t, "model-config", "boot-delay=1h")
	c.MustRun(t, "add-machine")
	node := c.Node(t, "1")
	harness.Eventually(t, "the machine to begin booting", func() error {
		if !node.Running() {
			return fmt.Errorf("nothing runs in %s", node.Dir)
		}
		return nil
	})
	c.Setenv("NODE", node.Dir)
	c.MustShell(t, `kill -9 -- "-$(cat "$NODE/musterd.pid")"
		setsid "$QEMU" "$FOREIGN/musterd" --data-dir "$NODE" </dev/null >>"$NODE/musterd.log" 2>&1 &`)
	c.WaitForAgents(t, "started", "1")

	// A controller runs SQLite, the one part that is C.
	c.MustRun(t, "model-config", "--reset", "boot-delay")
	c.MustRun(t, "enable-ha", "--to", "1", "--wait")
	status := c.WaitForControllers(t, "0", "1", "2")
	answer, err := c.Dial(t, status.Machines["1"].Addresses[0]+":17070").Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: "controller"})
	if err != nil || len(answer.GetMachines()) != 3 {
		t.Errorf("the foreign controller answered %v, %v", answer, err)
	}
	wantIn(t, c.MustShell(t, `readlink "/proc/$(cat "$NODE/musterd.pid")/exe"`).Stdout, filepath.Base(qemu))
	wantIn(t, c.MustShell(t, `"$QEMU" "$FOREIGN/muster" version; "$QEMU" "$FOREIGN/muster" status`).Stdout, "linux-"+foreignArch(), "has-vote")
}

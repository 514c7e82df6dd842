//go:build hosts

package hosts

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// Cluster is a controller whose machines are containers of the private LXD.
type Cluster struct {
	*harness.Cluster
}

// NewSandbox returns an operator's account that can reach the private LXD.
func NewSandbox(t testing.TB) *harness.Sandbox {
	t.Helper()
	requireIsolation(t)
	sandbox := harness.New(t)
	sandbox.Setenv("LXD_DIR", os.Getenv("LXD_DIR"))
	return sandbox
}

// BootstrapLXD bootstraps a controller on the cloud localhost, in a new sandbox.
func BootstrapLXD(t testing.TB, flags ...string) Cluster {
	t.Helper()
	return Bootstrap(t, NewSandbox(t), "localhost", append(flags, "--model-default", "lxd-image-server=none")...)
}

// Bootstrap makes a controller whose machines need no package archive. The
// sandbox destroys it when the test ends; after a failure, the agents' logs are
// shown instead.
func Bootstrap(t testing.TB, sandbox *harness.Sandbox, cloud string, flags ...string) Cluster {
	t.Helper()
	c := Cluster{&harness.Cluster{Sandbox: sandbox, Name: uniqueName("c-")}}
	t.Cleanup(func() {
		if t.Failed() {
			c.salvage(t)
		}
	})
	sandbox.Bootstrap(t, cloud, c.Name, slices.Concat(flags, []string{
		"--keep-broken", "--model-default", "enable-os-refresh-update=false", "--model-default", "enable-os-upgrade=false",
	})...)
	return c
}

// salvage shows what a failed test's machines logged, and frees them.
func (c Cluster) salvage(t testing.TB) {
	t.Log(c.Run(t, "status", "-m", c.Name+":controller", "--format", "yaml"))
	for name := range strings.FieldsSeq(LXC(t, "list", "-cn", "-fcsv", "status=running")) {
		log, _ := Container{Name: name}.Try(t, "tail -n 5 /var/log/cloud-init-output.log; journalctl -u musterd -n 40 -o cat")
		t.Logf("%s:\n%s", name, log)
	}
	t.Log(c.Run(t, "kill-controller", c.Name, "--no-prompt", "--timeout", "1m"))
}

// Await is WaitFor with the patience that a real boot needs.
func (c Cluster) Await(t testing.TB, what string, check func(harness.Status) error) (status harness.Status) {
	t.Helper()
	Eventually(t, what, func() error {
		result := c.Run(t, "status", "--format", "json")
		if result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		status = harness.Status{}
		if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
			t.Fatalf("%v\n%s", err, result)
		}
		return check(status)
	})
	return status
}

// AwaitMachine waits until a machine of the current model is as wanted.
func (c Cluster) AwaitMachine(t testing.TB, id, what string, wanted func(harness.Machine) bool) harness.Machine {
	t.Helper()
	return c.Await(t, "machine "+id+" "+what, func(s harness.Status) error {
		if !wanted(s.Machines[id]) {
			return fmt.Errorf("it is %+v", s.Machines[id])
		}
		return nil
	}).Machines[id]
}

// AwaitStarted waits until the machines' agents have started.
func (c Cluster) AwaitStarted(t testing.TB, ids ...string) {
	t.Helper()
	for _, id := range ids {
		c.AwaitMachine(t, id, "to start", func(m harness.Machine) bool { return m.Agent.Current == "started" })
	}
}

// Container returns the container that plays a machine, which has its hostname.
func (c Cluster) Container(t testing.TB, id string) Container {
	t.Helper()
	machine := c.AwaitMachine(t, id, "to have an instance", func(m harness.Machine) bool { return m.DisplayName != "" })
	name, _, _ := strings.Cut(machine.DisplayName, ".")
	return Container{Name: name}
}

// Exists reports whether LXD still has the container.
func (c Container) Exists(t testing.TB) bool {
	t.Helper()
	return slices.Contains(strings.Fields(LXC(t, "list", "-cn", "-fcsv")), c.Name)
}

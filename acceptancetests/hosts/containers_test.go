//go:build hosts

package hosts_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// allowNesting lets every container run LXD until the test ends.
func allowNesting(t *testing.T) {
	t.Helper()
	for _, setting := range hosts.NestingConfig() {
		key, _, _ := strings.Cut(setting, "=")
		hosts.LXC(t, "profile", "set", "default", setting)
		t.Cleanup(func() { hosts.LXC(t, "profile", "unset", "default", key) })
	}
}

// It changes the default profile, so it must not run beside other tests.
func TestANestedContainerFailsIsRetriedAndGoesWithItsHost(t *testing.T) {
	allowNesting(t)
	c := hosts.BootstrapLXD(t)
	await := func(what string, wanted func(harness.Machine) bool) harness.Machine {
		t.Helper()
		return c.AwaitMachine(t, "1", "to have a container that "+what, func(host harness.Machine) bool {
			return wanted(host.Containers["1/lxd/0"])
		}).Containers["1/lxd/0"]
	}

	c.MustRun(t, "add-machine", "lxd")
	await("lacks an image", func(m harness.Machine) bool {
		return strings.Contains(m.Instance.Message, "lxc image import") && strings.Contains(m.Instance.Message, "retry-provisioning")
	})
	host := c.Container(t, "1")
	host.ImportImage(t)
	c.MustRun(t, "retry-provisioning", "1/lxd/0")
	started := await("has started behind NAT", func(m harness.Machine) bool {
		return m.Agent.Current == "started" && strings.Contains(m.Instance.Message, "behind NAT") && len(m.Addresses) > 0
	})
	equal(t, host.Exec(t, "lxc list -cn -fcsv"), started.InstanceID)
	checkReachable(t, c, "1/lxd/0")

	c.MustFail(t, "remove-machine", "1", "--no-prompt")
	c.MustRun(t, "remove-machine", "1", "--force", "--no-prompt", "--wait")
	if host.Exists(t) {
		t.Errorf("the host %s is still there", host.Name)
	}
}

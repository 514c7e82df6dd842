//go:build hosts

package hosts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// step runs one part of a story, and ends the test if it fails.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// peerAddresses returns where raft listens on a controller.
func peerAddresses(t *testing.T, controller hosts.Container) string {
	t.Helper()
	return controller.Exec(t, `ss -Hltnp | awk '/"musterd"/ && $4 ~ /:17071$/ { sub(/:[0-9]+$/, "", $4); print $4 }'`)
}

func TestClusterOnLXD(t *testing.T) {
	t.Parallel()
	second := hosts.AddBridge(t, hosts.IPv4Only)
	c := hosts.BootstrapLXD(t)
	cluster := c.Show(t).Details.UUID
	mentions(t, hosts.LXC(t, "config", "trust", "list", "-fcsv"), cluster)
	machines := map[string]hosts.Container{}

	step(t, "controllers with two networks wait for juju-ha-space", func(t *testing.T) {
		c.MustRun(t, "enable-ha", "--constraints", "spaces="+hosts.Bridge+","+second.Name)
		c.AwaitStarted(t, "1", "2")
		for _, id := range []string{"0", "1", "2"} {
			machines[id] = c.Container(t, id)
		}
		choices := fmt.Sprintf("%s (%s), %s (%s); set juju-ha-space",
			machines["1"].Address(t, "eth0"), hosts.Bridge, machines["1"].Address(t, "eth1"), second.Name)
		hosts.Eventually(t, "machine 1 to list its addresses", func() error {
			if shown := c.Run(t, "status", "--format", "json"); !strings.Contains(shown.Stdout, choices) {
				return fmt.Errorf("%q is missing from %s", choices, shown)
			}
			return nil
		})
		c.MustRun(t, "controller-config", "juju-ha-space="+hosts.Bridge)
		c.WaitForControllers(t, "0", "1", "2")
	})
	step(t, "Ansible accepts the inventory", func(t *testing.T) {
		checkAnsibleInventory(t, c.MustRun(t, "status", "--format", "ansible").Stdout)
	})
	step(t, "a controller reboots with a new bridge", func(t *testing.T) {
		first := machines["0"]
		address := first.Address(t, "eth0").String()
		equal(t, peerAddresses(t, first), address)
		first.Exec(t, `cd /etc/systemd/network
			printf '[NetDev]\nName=docker0\nKind=bridge\n' >docker0.netdev
			printf '[Match]\nName=docker0\n[Link]\nRequiredForOnline=no\n[Network]\nAddress=172.17.0.1/16\nConfigureWithoutCarrier=yes\n' >docker0.network
			networkctl reload`)
		first.Address(t, "docker0")
		c.MustRun(t, "controller-config", "juju-ha-space=")
		equal(t, peerAddresses(t, first), address)
		first.Restart(t)
		first.Address(t, "docker0")
		c.WaitForControllers(t, "0", "1", "2")
		equal(t, peerAddresses(t, first), address)
	})
	step(t, "the leader is cut off and comes back", func(t *testing.T) {
		leader := c.Leader(t)
		heal := machines[leader].Partition(t)
		c.AwaitMachine(t, leader, "to be down, under another leader", func(m harness.Machine) bool { return !m.Leader && m.Agent.Current == "down" })
		c.MustRun(t, "set-model-constraints", "cores=1")
		heal()
		c.WaitForControllers(t, "0", "1", "2")
		mentions(t, c.MustRun(t, "model-constraints").Stdout, "cores=1")
	})
	step(t, "a controller that is off is shown so, and power-cycled", func(t *testing.T) {
		status := c.Status(t)
		id := status.IDs()[slices.IndexFunc(status.IDs(), func(id string) bool { return !status.Machines[id].Leader })]
		machines[id].Stop(t)
		c.AwaitMachine(t, id, "to be off", func(m harness.Machine) bool { return m.Power == "off" })
		c.MustRun(t, "power-cycle", id, "--no-prompt", "--wait")
		machine := c.Status(t).Machines[id]
		equal(t, machine.Power, "")
		equal(t, machine.BootID, machines[id].Exec(t, readBootID))
		c.WaitForControllers(t, "0", "1", "2")
	})
	step(t, "a controller and then the standby are removed", func(t *testing.T) {
		c.MustRun(t, "remove-machine", "2", "--no-prompt", "--wait")
		status := c.WaitForControllers(t, "0", "1")
		standby := status.WithVote("no-vote")[0]
		c.MustRun(t, "remove-machine", standby, "--no-prompt", "--wait")
		c.WaitForControllers(t, slices.DeleteFunc(status.IDs(), func(id string) bool { return id == standby })...)
		equal(t, machines["2"].Exists(t) || machines[standby].Exists(t), false)
	})
	step(t, "the last controller is upgraded under systemd", func(t *testing.T) { checkUpgradeUnderSystemd(t, c) })
	step(t, "destroy-controller leaves nothing", func(t *testing.T) {
		c.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
		for _, machine := range machines {
			equal(t, machine.Exists(t), false)
		}
		equal(t, strings.Contains(hosts.LXC(t, "config", "trust", "list", "-fcsv"), cluster), false)
	})
}

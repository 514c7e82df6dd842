//go:build hosts

package hosts_test

import (
	"context"
	"net/netip"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestClusterOnMAASWithTwoSpaces(t *testing.T) {
	t.Parallel()
	bridges := map[string]hosts.Network{"space-first": hosts.AddBridge(t, hosts.IPv4Only), "space-isolated": hosts.AddBridge(t, hosts.IPv4Only)}
	inventory, err := maassim.ReadInventory("../maassim/testdata/inventories/two-spaces.yaml")
	must(t, err)
	for space, bridge := range bridges {
		inventory.Spaces[space] = bridge.IPv4.Masked()
	}
	first := bridges["space-first"]
	sim, err := maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{
		Inventory: inventory, Dir: t.TempDir(), Booter: hosts.NodeBooter(t, bridges), Listen: netip.AddrPortFrom(first.IPv4.Addr(), 0).String(),
	})
	must(t, err)
	t.Cleanup(func() { must(t, sim.Close()) })
	// Addresses from DHCP stay clear of the nodes' static ones.
	subnet := first.IPv4.Addr().String()
	hosts.LXC(t, "network", "set", first.Name, "ipv4.dhcp.ranges="+subnet+"00-"+subnet+"99")
	operator := hosts.NewKey(t)
	own := launchOwnHosts(t, operator, 1, first.Name)[0]

	sandbox := hosts.NewSandbox(t)
	sandbox.MustRun(t, "add-cloud", "maas", sim.CloudsFile())
	sandbox.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile())
	c := hosts.Bootstrap(t, sandbox, "maas", "--model-default", "logging-config=<root>=DEBUG",
		"--model-default", "default-space=space-first", "--bootstrap-constraints", "tags=juju",
		"--config", "juju-mgmt-space=space-first", "--config", "juju-ha-space=space-isolated")
	var nodes []hosts.Container

	step(t, "raft listens only in the HA space", func(t *testing.T) {
		c.MustRun(t, "enable-ha")
		c.AwaitStarted(t, "1", "2")
		for _, id := range c.WaitForControllers(t, "0", "1", "2").IDs() {
			node := c.Container(t, id)
			nodes = append(nodes, node)
			equal(t, peerAddresses(t, node), node.Address(t, "eth1").String())
			equal(t, node.Exec(t, "systemctl is-enabled musterd"), "enabled")
		}
	})
	writeSSHFile(t, sandbox.Home, "known_hosts", own.address+" "+own.HostKey(t)+"\n")
	enrol := []string{"add-machine", "ssh:" + own.login, "--wait", "--private-key", writeSSHFile(t, sandbox.Home, "lab", operator.Private)}
	step(t, "a manual machine comes and goes", func(t *testing.T) {
		c.MustRun(t, enrol...)
		equal(t, c.Status(t).Machines["3"].InstanceID, "manual:"+own.address)
		c.MustRun(t, "remove-machine", "3", "--no-prompt", "--wait")
		own.checkAsItWas(t)
	})
	step(t, "kill-controller gives back nodes, and hosts in any model", func(t *testing.T) {
		c.MustRun(t, "add-model", "lab", "--no-switch")
		mentions(t, c.MustRun(t, append(enrol, "-m", c.Name+":lab")...).Stderr, "machine 0: started")
		c.MustRun(t, "kill-controller", c.Name, "--no-prompt")
		own.checkAsItWas(t)
		for _, node := range nodes {
			equal(t, node.Exists(t), false)
		}
	})
}

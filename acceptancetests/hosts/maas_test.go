//go:build hosts

package hosts_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// legacyUserData is what deployed a node before muster came.
const legacyUserData = `#cloud-config
users: [{name: ubuntu, shell: /bin/bash, sudo: "ALL=(ALL) NOPASSWD:ALL", ssh_authorized_keys: [%q]}]
runcmd: [systemd-run --unit workload sleep infinity]
`

func TestClusterOnMAASWithTwoIPv6OnlySpaces(t *testing.T) {
	t.Parallel()
	bridges := map[string]hosts.Network{"space-first": hosts.AddBridge(t, hosts.IPv6Only), "space-isolated": hosts.AddBridge(t, hosts.IPv6Only)}
	inventory, err := maassim.ReadInventory("../maassim/testdata/inventories/two-spaces.yaml")
	must(t, err)
	for space, bridge := range bridges {
		inventory.Spaces[space] = bridge.IPv6.Masked()
	}
	inventory.DeployTime = 0
	inventory.Nodes = append(inventory.Nodes, maassim.Node{Name: "legacy", Cores: 1, Mem: 1024, Spaces: []string{"space-first"}})
	sim, err := maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{
		Inventory: inventory, Dir: t.TempDir(), Booter: hosts.NodeBooter(t, bridges),
		Listen: netip.AddrPortFrom(bridges["space-first"].IPv6.Addr(), 0).String(),
	})
	must(t, err)
	t.Cleanup(func() { must(t, sim.Close()) })
	operator := hosts.NewKey(t)
	must(t, sim.Operator.Deploy("legacy", maassim.Tenant{User: maassim.DefaultUser, AgentName: "juju", UserData: fmt.Sprintf(legacyUserData, operator.Public)}))

	sandbox := hosts.NewSandbox(t)
	sandbox.MustRun(t, "add-cloud", "maas", sim.CloudsFile())
	sandbox.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile())
	c := hosts.Bootstrap(t, sandbox, "maas", "--model-default", "logging-config=<root>=DEBUG",
		"--model-default", "default-space=space-first", "--bootstrap-constraints", "tags=juju",
		"--config", "juju-mgmt-space=space-first", "--config", "juju-ha-space=space-isolated")
	var nodes []hosts.Container

	step(t, "raft listens only in the HA space, and no node has needed the internet", func(t *testing.T) {
		c.MustRun(t, "enable-ha")
		c.AwaitStarted(t, "1", "2")
		for _, id := range c.WaitForControllers(t, "0", "1", "2").IDs() {
			node := c.Container(t, id)
			nodes = append(nodes, node)
			equal(t, peerAddresses(t, node), "["+node.Address(t, "eth1").String()+"]")
			equal(t, node.Exec(t, "systemctl is-enabled musterd; ip -4 -o address show scope global"), "enabled")
			// A package step would have failed, since nothing can be reached.
			node.WaitBooted(t)
			equal(t, node.Exec(t, "systemctl is-active cloud-config cloud-final; grep -c apt-get /var/log/cloud-init.log || :"), "active\nactive\n0")
		}
	})
	own := asItIs(t, hosts.Container{Name: "legacy"}, "ubuntu")
	writeSSHFile(t, sandbox.Home, "known_hosts", own.address+" "+own.HostKey(t)+"\n")
	key := writeSSHFile(t, sandbox.Home, "lab", operator.Private)
	step(t, "a node is adopted and let go without a restart", func(t *testing.T) {
		const life = "cat /proc/sys/kernel/random/boot_id; systemctl is-active workload; systemctl show -p MainPID workload"
		before := own.Exec(t, life)
		mentions(t, c.MustRun(t, "adopt-machine", "legacy", "--private-key", key).Stdout, "legacy: adopted as machine 3")
		checkReachable(t, c, "3")
		// Stopping the agent is not removing it.
		own.Exec(t, "systemctl restart musterd; systemctl is-enabled musterd")
		c.MustRun(t, "remove-machine", "3", "--wait")
		hosts.Eventually(t, "the agent to uninstall itself", func() error {
			_, err := own.Try(t, `[ "$(systemctl show -p LoadState musterd)" = LoadState=not-found ] && ! pgrep -f 'muster/l[e]ave'`)
			return err
		})
		own.checkAsItWas(t)
		equal(t, own.Exec(t, life), before)
	})
	step(t, "SSH keys reach a running machine", func(t *testing.T) { checkSSHKeys(t, c, "1") })
	enrol := []string{"add-machine", "ssh:" + own.login, "--wait", "--private-key", key}
	step(t, "a manual machine comes and goes", func(t *testing.T) {
		c.MustRun(t, enrol...)
		equal(t, c.Status(t).Machines["4"].InstanceID, "manual:"+own.address)
		mentions(t, c.MustFail(t, "adopt-machine", "legacy", "--private-key", key).Stdout, "is a manual machine")
		c.MustRun(t, "remove-machine", "4", "--no-prompt", "--wait")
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

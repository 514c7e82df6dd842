package maas

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestControllersOnTwoSpaces(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "two-spaces")
	management, replication := hardware.Spaces["space-first"], hardware.Spaces["space-isolated"]
	s := newSite(t, maassim.Config{Inventory: hardware, HTTPS: true})
	s.shortenDoubt(t)
	s.bootstrap(t, "--model-default", "logging-config=<root>=DEBUG", "--model-default", "default-space=space-first",
		"--bootstrap-constraints", "tags=juju", "--config", "juju-mgmt-space=space-first", "--config", "juju-ha-space=space-isolated",
		"--config", calmElections)

	step(t, "spaces and subnets are those of MAAS", func(t *testing.T) {
		var listed struct{ Spaces []string }
		must(t, json.Unmarshal([]byte(s.MustRun(t, "spaces", "--short", "--format", "json").Stdout), &listed))
		wantSet(t, "spaces", listed.Spaces, "space-first", "space-isolated")
		says(t, s.MustRun(t, "spaces").Stdout, management.String(), replication.String())
		var isolated struct {
			Subnets map[string]struct{ Space string }
		}
		must(t, json.Unmarshal([]byte(s.MustRun(t, "subnets", "--space", "space-isolated", "--format", "json").Stdout), &isolated))
		equal(t, "subnets", len(isolated.Subnets), 1)
		equal(t, "space", isolated.Subnets[replication.String()].Space, "space-isolated")
		says(t, s.MustFail(t, "subnets", "--space", "alpha").Stderr, `"alpha" not found`)
	})
	step(t, "a new space is known once it is reloaded", func(t *testing.T) {
		const storage = "192.0.2.0/24"
		must(t, s.sim.Operator.AddSpace("space-storage", netip.MustParsePrefix(storage)))
		says(t, s.MustFail(t, "subnets", "--space", "space-storage").Stderr, `"space-storage" not found`)
		says(t, s.MustRun(t, "reload-spaces").Output(), "spaces: 3, subnets: 3")
		says(t, s.MustRun(t, "subnets", "--space", "space-storage").Stdout, storage)
		says(t, s.MustRun(t, "add-machine", "--constraints", "spaces=space-storage", "--dry-run").Stdout, "is in space-storage")
	})
	step(t, "new controllers inherit the constraints and both spaces", func(t *testing.T) {
		s.MustRun(t, "enable-ha", "--wait")
		for _, machine := range s.WaitForControllers(t, "0", "1", "2").Machines {
			says(t, machine.Constraints, "tags=juju", "space-first", "space-isolated")
		}
		says(t, s.MustRun(t, "constraints", "-m", "controller", "controller").Stdout, "tags=juju")
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	})
	step(t, "raft keeps to the HA space and agents to the management space", func(t *testing.T) {
		id := s.addMachine(t, "--wait")
		wantSet(t, "nodes", s.hostnames(t, id), "one-nic")
		sockets := sockets(t)
		for _, hostname := range []string{"node-a", "node-b", "node-c"} {
			for _, address := range s.sim.node(t, hostname).Addresses {
				equal(t, "raft listens on "+address.String(), sockets.listensOn(netip.AddrPortFrom(address, raftPort)), replication.Contains(address))
			}
		}
		var raftConnections, agentConnections int
		for _, c := range sockets {
			switch to := c.remote.Addr(); {
			case !c.established || !s.sim.isNode(to):
			case c.remote.Port() == raftPort:
				raftConnections++
				equal(t, "raft dials from the HA space: "+c.local.String(), replication.Contains(c.local.Addr()), true)
			case c.remote.Port() == apiPort && management.Contains(to):
				agentConnections++
			}
		}
		equal(t, "raft and agents are connected", raftConnections >= 2 && agentConnections > 0, true)
		for _, address := range s.sim.node(t, "node-a").Addresses {
			equal(t, "a new agent is told of "+address.String(), strings.Contains(s.sim.userDataOf(t, "one-nic").files(), netip.AddrPortFrom(address, apiPort).String()), management.Contains(address))
		}
	})
	step(t, "a machine outside the HA space cannot become a controller", func(t *testing.T) {
		s.remove(t, "1", "2")
		says(t, s.MustFail(t, "enable-ha", "--to", "3").Stderr, "space-isolated")
		wantSet(t, "machines", s.Status(t).IDs(), "0", "3")
	})
	step(t, "machines that were added first become controllers", func(t *testing.T) {
		ids := s.addMachines(t, "-n", "2", "--constraints", "tags=juju")
		says(t, s.MustRun(t, "enable-ha", "--to", ids[0]+","+ids[1], "--wait").Stdout, "converting machines: "+ids[0]+", "+ids[1])
		s.WaitForControllers(t, "0", ids[0], ids[1])
		s.sim.wantOwned(t, "node-a", "node-b", "node-c", "one-nic")
	})
	step(t, "a shortfall is told constraint by constraint", func(t *testing.T) {
		s.sim.enlist(t, "tagged", "juju")
		s.sim.enlist(t, "plain", "other")
		s.MustRun(t, "set-model-constraints", "tags=juju")
		says(t, s.MustRun(t, "model-constraints").Stdout, "tags=juju")
		const shortfall = "2 nodes ready; 1 has tag juju; none of those is in space-isolated"
		says(t, s.MustRun(t, "add-machine", "--constraints", "spaces=space-isolated", "--dry-run").Stdout, shortfall)
		s.waitUntilSaid(t, shortfall, s.addMachine(t, "--constraints", "spaces=space-isolated"))
		says(t, s.MustRun(t, "status").Stdout, shortfall)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c", "one-nic")
	})
}

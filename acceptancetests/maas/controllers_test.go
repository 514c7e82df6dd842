package maas

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestThreeControllersOnThreeNodes(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=openstack-ha", "--config", calmElections)
	controllers := []string{"0", "1", "2"}

	step(t, "a dry run names the nodes and takes none", func(t *testing.T) {
		says(t, s.MustRun(t, "enable-ha", "--dry-run").Stdout, "node-b", "node-c")
		says(t, s.MustRun(t, "add-machine", "--dry-run").Stdout, "untagged")
		wantSet(t, "machines", s.Status(t).IDs(), "0")
		equal(t, "allocations", s.sim.Count(allocate), 1)
	})
	step(t, "asking again for HA adds no machine", func(t *testing.T) {
		slow := []*maassim.Hold{s.sim.Faults.HoldBefore(deploy), s.sim.Faults.HoldBefore(deploy)}
		var calls []*harness.Command
		for _, name := range []string{"enable-ha", "enable-ha", "ensure-availability"} {
			calls = append(calls, s.Start(t, name, "--constraints", "tags=openstack-ha"))
		}
		var outputs string
		for _, call := range calls {
			result := call.Wait()
			equal(t, result.String(), result.Code, 0)
			outputs += result.Stdout
		}
		equal(t, "calls that added machines", strings.Count(outputs, "adding machines: 1, 2"), 1)
		for _, hold := range slow {
			reached(t, hold)
		}
		says(t, s.MustRun(t, "enable-ha", "--constraints", "tags=openstack-ha").Stdout,
			"maintaining machines: 0, 1, 2", "machine 1: ", "machine 2: ")
		wantSet(t, "machines adding a vote", s.Status(t).WithVote("adding-vote"), "1", "2")
		for _, hold := range slow {
			hold.Resume()
		}
		s.MustRun(t, "enable-ha", "--wait")
		wantSet(t, "machines", s.WaitForControllers(t, controllers...).IDs(), controllers...)
		says(t, s.MustRun(t, "show-controller").Stdout, s.sim.node(t, "node-c").SystemID)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	})
	step(t, "every controller gives the same answer", func(t *testing.T) {
		for _, address := range s.Show(t).Details.APIEndpoints {
			response, err := s.Dial(t, address).Controller().EnableHA(harness.Context(t), &musterv1.EnableHARequest{})
			must(t, err)
			wantSet(t, "maintained through "+address, response.GetMaintained(), controllers...)
			wantSet(t, "added through "+address, response.GetAdded())
		}
	})
	step(t, "a controller that waits for a node can be removed", func(t *testing.T) {
		s.MustRun(t, "enable-ha", "-n", "5")
		s.waitUntilSaid(t, "1 node ready; none of those has tag openstack-ha", "3", "4")
		s.remove(t, "3", "4")
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	})

	firstIsDead := false
	step(t, "the leader dies just after an allocation", func(t *testing.T) {
		s.sim.enlist(t, "spare", "spare", func(n *maassim.Node) { n.Cores = 64 })
		leader := s.Leader(t)
		victim := s.Node(t, leader)
		unanswered := s.sim.Faults.Hold(allocate)
		id := s.addMachine(t)
		equal(t, "node", reached(t, unanswered).Node, "untagged")
		victim.PowerCut(t)
		unanswered.Resume()
		s.waitUntilStarted(t, id)
		equal(t, "attempts", s.machine(t, id).history(), "untagged succeeded")
		equal(t, "deployments", s.sim.node(t, "untagged").Deployments, 1)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c", "untagged")
		if firstIsDead = leader == "0"; !firstIsDead {
			victim.PowerOn(t)
			s.WaitForControllers(t, controllers...)
		}
	})
	step(t, "a new controller provisions without the first", func(t *testing.T) {
		if !firstIsDead {
			s.Node(t, "0").PowerCut(t)
		}
		s.MustRun(t, "add-model", "work")
		s.addMachine(t, "--wait")
		s.sim.wantOwned(t, "node-a", "node-b", "node-c", "untagged", "spare")
	})
	step(t, "kill-controller finds every model's nodes, and no others, with no controller", func(t *testing.T) {
		s.sim.enlist(t, "by-hand", "other")
		must(t, s.sim.Operator.Allocate("by-hand", maassim.DefaultUser, ""))
		for _, hostname := range s.hostnames(t, "1", "2") {
			s.MAASNode(hostname).PowerCut(t)
		}
		s.checkLogs(t)
		says(t, s.MustRun(t, "kill-controller", s.Name, "--no-prompt").Output(), "node-a", "untagged", "spare")
		wantSet(t, "controllers", s.Controllers(t))
		s.sim.wantOwned(t)
		equal(t, "the operator's own node", s.sim.node(t, "by-hand").Status, maassim.Allocated)
	})
}

package maas

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestTheTrapsOfMAAS37(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes"), Version: "3.7.3"})
	s.sim.enlist(t, "diskless", "spare", func(n *maassim.Node) { n.Cores, n.Diskless = 1, true })
	s.sim.enlist(t, "odd", "spare", func(n *maassim.Node) { n.Cores = 1 })
	s.sim.Faults.Garble("odd", map[string]any{"memory": "plenty"})

	step(t, "bootstrap gives back a node that refuses to deploy", func(t *testing.T) {
		refused := s.sim.Faults.Inject(maassim.Fault{Match: maassim.Match{Op: "deploy", Node: "untagged"}, Fail: maassim.NoAddresses, Count: maassim.Always})
		defer refused.Remove()
		result := s.MustRun(t, "bootstrap", "maas", s.Name, "--config", "bootstrap-retry-delay=1s")
		says(t, result.Output(), "attempt 1: starting untagged", "No more IPs available", "untagged: released")
		equal(t, "deploy requests refused", refused.Hits(), 5)
		s.sim.wantOwned(t, "node-a")
	})
	step(t, "a node with no disk, or an odd one, is not taken by name", func(t *testing.T) {
		diskless, odd := s.addMachine(t, "diskless"), s.addMachine(t, "odd")
		s.waitUntilSaid(t, "has a disk", diskless)
		s.waitUntilSaid(t, "odd: unexpected string in memory", odd)
		s.remove(t, diskless, odd)
	})
	step(t, "a node that is marked broken is reported and released", func(t *testing.T) {
		broken, sound := s.addMachine(t, "node-b"), s.addMachine(t, "node-c")
		s.waitUntilStarted(t, broken, sound)
		must(t, s.sim.Operator.MarkBroken("node-b"))
		s.waitUntilSaid(t, "Broken", broken)
		says(t, s.MustFail(t, "doctor").Stdout, "node-b has failed: Broken")
		s.remove(t, broken, sound)
		s.sim.wantOwned(t, "node-a")
	})
	step(t, "a release logs no false warning", func(t *testing.T) {
		logs, err := filepath.Glob(filepath.Join(s.sim.NodeDir("node-a"), "*.log"))
		must(t, err)
		var log string
		for _, path := range logs {
			log += read(t, path)
		}
		says(t, log, "releasing a node that is marked broken")
		equal(t, "MAAS refused to annotate a released node", s.sim.Count(maassim.Match{
			Op: "set_workload_annotations", Where: func(r maassim.Request) bool { return r.Code == 409 },
		}) > 0, true)
		equal(t, "a warning about that", strings.Contains(log, "cannot tidy"), false)
	})
	step(t, "a retry leaves a node that is marked broken as it is", func(t *testing.T) {
		s.sim.enlist(t, "faulty", "retried", func(n *maassim.Node) { n.FailDeploys = 1 })
		s.MustRun(t, "model-config", "provisioning-retries=0")
		id := s.addMachine(t, "--constraints", "tags=retried")
		s.waitForFailure(t, id)
		must(t, s.sim.Operator.MarkBroken("faulty"))
		s.sim.enlist(t, "stand-in", "retried")
		s.MustRun(t, "retry-provisioning", id, "--wait")
		s.sim.wantOwned(t, "node-a", "stand-in")
		equal(t, "the broken node", s.sim.node(t, "faulty").Status, maassim.Broken)
	})
	step(t, "so does an automatic retry, when the node deployed but its agent never joined", func(t *testing.T) {
		s.sim.enlist(t, "mute", "unheard")
		s.MustRun(t, "model-config", "provisioning-retries=1", "cloudinit-userdata=preruncmd: [exit 1]")
		id := s.addMachine(t, "--constraints", "tags=unheard")
		s.waitUntilSaid(t, "waiting for the agent", id)
		s.MustRun(t, "model-config", "--reset", "cloudinit-userdata")
		must(t, s.sim.Operator.MarkBroken("mute"))
		s.sim.enlist(t, "heard", "unheard")
		s.waitUntilStarted(t, id)
		s.sim.wantOwned(t, "node-a", "stand-in", "heard")
		equal(t, "the broken node", s.sim.node(t, "mute").Status, maassim.Broken)
	})
	step(t, "kill-controller passes over another tenant's unreadable node", func(t *testing.T) {
		must(t, s.sim.Operator.Deploy("node-c", maassim.Tenant{User: maassim.DefaultUser}))
		s.sim.Faults.Garble("node-c", map[string]any{"workload_annotations": "none"})
		s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
		s.sim.wantOwned(t)
	})
}

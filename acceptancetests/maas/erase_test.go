package maas

import (
	"errors"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestAControllersDisksAreErasedOnRelease(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.sim.enlist(t, "flaky", "flaky", func(n *maassim.Node) { n.FailDeploys = 1 })
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	promoted, workload := s.addMachine(t, "node-b"), s.addMachine(t, "untagged")
	s.waitUntilStarted(t, promoted, workload)

	step(t, "not a workload's", func(t *testing.T) {
		s.remove(t, workload)
		s.sim.wantErased(t)
	})
	step(t, "after a failed attempt", func(t *testing.T) {
		s.MustRun(t, "enable-ha", "--to", promoted+",flaky", "--wait")
		s.sim.wantErased(t, "flaky")
	})
	step(t, "of a machine that was made a controller later", func(t *testing.T) {
		harness.Eventually(t, "the order to be in MAAS, for kill-controller", func() error {
			if s.sim.node(t, "node-b").Annotations["muster-erase"] == "" {
				return errors.New("node-b has no such annotation")
			}
			return nil
		})
		s.remove(t, promoted)
		s.sim.wantErased(t, "flaky", "node-b")
	})
}

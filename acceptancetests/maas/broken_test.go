package maas

import (
	"errors"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestAControllersNodeThatIsMarkedBrokenBeforeItGetsTheKeysStaysBroken(t *testing.T) {
	t.Parallel()
	const neverJoins = "cloudinit-userdata=preruncmd: [exit 1]"
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes"), Version: "3.7.3"})
	s.sim.enlist(t, "first", "spare")
	s.sim.enlist(t, "later", "spare")
	breakOnceDeployed := func(t *testing.T, hostname string) {
		harness.Eventually(t, hostname+" to be deployed", func() error {
			if s.sim.node(t, hostname).Status != maassim.Deployed {
				return errors.New("it is not")
			}
			return nil
		})
		must(t, s.sim.Operator.MarkBroken(hostname))
	}

	step(t, "in a bootstrap", func(t *testing.T) {
		bootstrap := s.Start(t, "bootstrap", "maas", s.Name, "--to", "first", "--config", neverJoins, "--config", "bootstrap-retry-delay=1s")
		breakOnceDeployed(t, "first")
		says(t, bootstrap.Wait().Stderr, "first failed to deploy: Broken", "has no node for the controller")
		s.sim.wantOwned(t)
		equal(t, "the broken node", s.sim.node(t, "first").Status, maassim.Broken)
	})
	step(t, "in enable-ha", func(t *testing.T) {
		s.bootstrap(t, "--to", "node-a", "--config", calmElections)
		s.MustRun(t, "model-config", neverJoins)
		s.MustRun(t, "enable-ha", "--to", "later,node-b")
		breakOnceDeployed(t, "later")
		harness.Eventually(t, "the node to be given back", func() error {
			if owner := s.sim.node(t, "later").Owner; owner != "" {
				return errors.New(owner + " has it")
			}
			return nil
		})
		equal(t, "the broken node", s.sim.node(t, "later").Status, maassim.Broken)
	})
}

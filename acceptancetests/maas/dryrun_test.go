package maas

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestADryRunOfEnableHACountsTheMachineThatItConverts(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	for _, node := range [][2]string{{"b1", "b"}, {"b2", "b"}, {"c1", "c"}} {
		s.sim.enlist(t, node[0], "spare", func(n *maassim.Node) { n.Zone = node[1] })
	}
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	converted := s.addMachine(t, "b1", "--wait")

	says(t, s.MustRun(t, "enable-ha", "--to", converted, "--dry-run").Stdout, "c1")
	s.MustRun(t, "enable-ha", "--to", converted, "--wait")
	s.sim.wantOwned(t, "node-a", "b1", "c1")
}

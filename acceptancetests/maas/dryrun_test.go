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

func TestADryRunCountsVMsAndPrunedNodes(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "three-nodes")
	hardware.VMHosts = []maassim.VMHost{{Name: "hypervisor", Zone: "annex", Cores: 8, Mem: 6144, Spaces: []string{"space-first"}}}
	f := fleet{newSite(t, maassim.Config{Inventory: hardware})}
	f.sim.enlist(t, "metal", "metal", func(n *maassim.Node) { n.Zone = "annex" })
	f.bootstrap(t, "--to", "node-a", "--config", calmElections)

	step(t, "a VM host makes up for the nodes, while it has room", func(t *testing.T) {
		exits(t, 0, f.apply(t, "  web: {count: 4, placement: zone=annex}\n", "--dry-run"), "would take metal")
		exits(t, 1, f.apply(t, "  web: {count: 50, placement: zone=annex}\n", "--dry-run"), "web is short by 46 (of 50 needed)", "all the room")
		exits(t, 1, f.apply(t, "  a: {placement: zone=annex, constraints: mem=5G}\n  b: {count: 2, placement: zone=annex}\n", "--dry-run"), "b is short by 1")
	})
	step(t, "a pruned node counts once, for a machine that it suits", func(t *testing.T) {
		exits(t, 0, f.apply(t, "  old: {constraints: tags=metal}\n", "--wait"))
		const replaced = "  new: {constraints: tags=metal}\n"
		exits(t, 1, f.apply(t, replaced, "--dry-run"), "new is short by 1")
		exits(t, 0, f.apply(t, replaced, "--dry-run", "--prune"), "would take metal")
		exits(t, 1, f.apply(t, replaced+"  other: {placement: metal}\n", "--dry-run", "--prune"), "short by 1")
		exits(t, 1, f.apply(t, "  new: {constraints: tags=metal mem=64G}\n", "--dry-run", "--prune"), "new is short by 1")
		exits(t, 0, f.apply(t, replaced, "--prune", "--no-prompt", "--wait"))
		f.sim.wantOwned(t, "node-a", "metal")
	})
}

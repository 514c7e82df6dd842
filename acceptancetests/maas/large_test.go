package maas

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestOneListingServesDryRunsAndMachines(t *testing.T) {
	t.Parallel()
	inventory := maassim.Inventory{Spaces: map[string]netip.Prefix{"site": netip.MustParsePrefix("127.93.7.0/24")}}
	for i := range 60 {
		inventory.Nodes = append(inventory.Nodes, maassim.Node{
			Name: fmt.Sprintf("n%02d", i), Zone: fmt.Sprintf("zone%d", i%3), Cores: 2, Mem: 4096, Spaces: []string{"site"},
		})
	}
	s := newSite(t, maassim.Config{Inventory: inventory})
	fullListing := maassim.Match{Where: func(r maassim.Request) bool { return r.Kind() == "GET machines/?status" }}
	s.bootstrap(t, "--to", "n57", "--config", "num-provision-workers=1")
	equal(t, "full listings", s.sim.Count(fullListing), 0)

	slow := s.sim.Faults.Hold(fullListing)
	defer slow.Resume()
	waiting := s.addMachines(t, "-n", "2")
	reached(t, slow)
	s.waitUntilSaid(t, "MAAS is still listing its ready nodes", waiting...)
	dryRun := s.Start(t, "add-machine", "--dry-run")
	// The one worker is not kept waiting for the listing.
	s.MustRun(t, "add-machine", "n54", "--wait")

	slow.Resume()
	equal(t, "the dry run's exit code", dryRun.Wait().Code, 0)
	s.WaitForAgents(t, "started", waiting...)
	wantSet(t, "nodes, spread away from zone0", s.hostnames(t, waiting...), "n01", "n02")

	must(t, s.sim.Operator.Allocate("n04", maassim.OtherUser, ""))
	says(t, s.MustRun(t, "add-machine", "-n", "2", "--dry-run").Output(), "n05", "n07")
	equal(t, "full listings", s.sim.Count(fullListing), 1)
}

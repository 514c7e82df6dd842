package maasprovider

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

func named(host string) plugins.Spec {
	spec := inZone("")
	spec.Placement.Host = host
	return spec
}

func (s *site) enlistSmall(name string, change func(*maassim.Node)) {
	s.t.Helper()
	node := maassim.Node{Name: name, Zone: "zone1", Cores: 1, Mem: 1024, Spaces: []string{"first"}}
	change(&node)
	must(s.t, s.Operator.AddNode(node))
}

func TestAnOddNodeIsPassedOver(t *testing.T) {
	for field, value := range map[string]any{
		"memory": -1, "interface_set": "none", "status": "Ready", "system_id": 7, "owner": false, "workload_annotations": []int{1},
	} {
		t.Run(field, func(t *testing.T) {
			s := newSite(t, maassim.Config{Version: "3.7.3"})
			s.enlistSmall("odd", func(*maassim.Node) {})
			s.Faults.Garble("odd", map[string]any{field: value})
			a := s.running(inZone("zone1"))
			equal(t, "node", a.Candidate.Name, "metal")
			if offer := s.offer(named("odd")); field == "system_id" {
				equal(t, "candidates", len(offer.Candidates), 0)
			} else {
				says(t, offer.Shortfall, "odd")
				says(t, offer.Shortfall, field)
			}
			a.finish()
		})
	}
}

func TestOurOwnOddNodeIsNeverAbsent(t *testing.T) {
	for field, value := range map[string]any{"status": nil, "owner": 7, "workload_annotations": "none"} {
		t.Run(field, func(t *testing.T) {
			s := newSite(t, maassim.Config{Version: "3.7.3"})
			a := s.running(inZone("zone1"))
			s.enlistSmall("sound", func(*maassim.Node) {})
			other := s.attempt(named("sound"))
			must(t, other.acquire())
			s.Faults.Garble("metal", map[string]any{field: value})

			listed := s.list()
			equal(t, "instances", len(listed), 2)
			equal(t, "state", listed[0].State, plugins.StateUnknown)
			_, err := s.provider.Inspect(t.Context(), a.id, a.Mark.Claim)
			fails(t, err, plugins.Transient, "cannot read metal")
			_, err = s.provider.Lookup(t.Context(), plugins.LookupRequest{Claim: a.Mark.Claim})
			fails(t, err, plugins.Transient, "cannot read metal")
			_, err = a.release()
			fails(t, err, plugins.Transient, "cannot read metal")
			progress, err := other.release()
			must(t, err)
			equal(t, "the sound node is released", progress.Done, true)

			// A flaw that says nothing of who holds the node does not keep it from going.
			s.Faults.Garble("metal", map[string]any{"cpu_count": "many"})
			a.finish()
		})
	}
}

func TestAnotherTenantsOddNodeIsNotTheClusters(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3"})
	s.enlistSmall("odd", func(n *maassim.Node) { n.DeployedBy = string(maassim.DefaultUser) })
	s.Faults.Garble("odd", map[string]any{"workload_annotations": "none"})
	equal(t, "instances", len(s.list()), 0)
}

func TestANodeWithNoDiskIsNeverTaken(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3"})
	s.enlistSmall("diskless", func(n *maassim.Node) { n.Diskless = true })
	says(t, s.offer(named("diskless")).Shortfall, "has a disk")
	a := s.attempt(inZone("zone1"))
	equal(t, "node", a.Candidate.Name, "metal")

	s.Faults.Inject(maassim.Fault{Match: maassim.Match{Op: "allocate"}, Substitute: "diskless"})
	must(t, a.acquire())
	fails(t, a.start(), plugins.NoCapacity, "diskless has no disk")
	equal(t, "deploy requests", s.Count(deploy), 0)
	a.finish()
}

func TestAMAASWithoutVMHostsStillOffersNodes(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "4.0.0"})
	a := s.running(inZone(""))
	equal(t, "candidates", len(s.offer(inZone("")).Candidates), 0)
	equal(t, "the answer about VM hosts", s.Requests(maassim.Match{Path: "vm-hosts/"})[0].Code, 410)
	a.finish()
}

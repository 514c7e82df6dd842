package attempt

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

func TestAMachineThatNamesItsNodeHoldsThatZoneBeforeItClaims(t *testing.T) {
	member := func(id domain.MachineID, to placement.Directive) domain.Machine {
		return domain.Machine{Key: domain.MachineKey{ID: id}, Life: domain.Alive, Placement: to, Group: domain.GroupSettings{OnePerZone: true}}
	}
	node := func(name, zone string) plugins.Candidate {
		return plugins.Candidate{ID: name, Name: name, Hardware: plugins.Hardware{Zone: zone}}
	}
	named, unplaced := member("0", placement.Directive{Kind: placement.Host, Value: "a1.maas"}), member("1", placement.Directive{})
	holds := domain.Provisioning{Key: named.Key, Machine: &named}.ZoneHolds()

	site := &plugins.Offer{Candidates: []plugins.Candidate{node("a1", "a"), node("a2", "a"), node("b1", "b")}}
	if open := keepToFreeZones(site, unplaced, holds).Candidates; len(open) != 1 || open[0].ID != "b1" {
		t.Errorf("the other machine may take %+v; want only b1", open)
	}
	if own := keepToFreeZones(&plugins.Offer{Candidates: site.Candidates[:1]}, named, holds); len(own.Candidates) != 1 {
		t.Errorf("the machine is kept from its own node: %s", own.Shortfall)
	}
}

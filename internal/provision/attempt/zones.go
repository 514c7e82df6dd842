package attempt

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// maxZonesNamed keeps the reason for a wait on one line.
const maxZonesNamed = 6

// keepToFreeZones returns an offer without the candidates that the rule of one for each zone
// bars. The offer itself may be shared with other machines, so it is returned only if there is no rule.
func keepToFreeZones(offer *plugins.Offer, machine domain.Machine, holds domain.ZoneHolds) *plugins.Offer {
	if !machine.Group.OnePerZone || len(offer.Candidates) == 0 {
		return offer
	}
	holds = locate(holds, offer.Candidates)
	open, barred, holders := plugins.Offer{Shortfall: offer.Shortfall}, map[string]bool{}, map[string]domain.MachineID{}
	for _, candidate := range offer.Candidates {
		zone := candidate.Hardware.Zone
		if _, known := barred[zone]; !known {
			holders[zone], barred[zone] = holds.Bars(machine, zone)
		}
		if !barred[zone] {
			open.Candidates = append(open.Candidates, candidate)
		}
	}
	if len(open.Candidates) == 0 {
		reasons := lists.Map(slices.Sorted(maps.Keys(holders)), func(zone string) string {
			if zone == "" {
				return "the cloud gives some no zone"
			}
			return fmt.Sprintf("zone %s has machine %s", zone, holders[zone])
		})
		open.Shortfall = fmt.Sprintf("label %s has one machine for each zone, and no node that matches is in a free zone: %s",
			machine.Label, lists.Abridge(reasons, ", ", maxZonesNamed))
	}
	return &open
}

// locate gives each hold for a named node the zone that the node is offered in. Otherwise
// another machine of the label could take that zone first, and keep the named node out for good.
func locate(holds domain.ZoneHolds, candidates []plugins.Candidate) domain.ZoneHolds {
	return lists.Map(holds, func(hold domain.ZoneHold) domain.ZoneHold {
		if hold.Node.NamesHost() {
			awaited := Usage{Promised: []plugins.Placement{hold.Node.Plugin()}}
			node, _ := lists.Find(candidates, func(c plugins.Candidate) bool { return awaited.named(c) > 0 })
			hold.Zone = node.Hardware.Zone
		}
		return hold
	})
}

// checkZoneAsClaimed refuses an instance that the cloud put in another zone than
// the one for which the rule of one for each zone was checked.
func checkZoneAsClaimed(machine *domain.Machine, attempt domain.Attempt) *domain.Failure {
	claimed := attempt.Candidate.Hardware.Zone
	if machine == nil || !machine.Group.OnePerZone || claimed == "" || claimed == attempt.Zone() {
		return nil
	}
	return &domain.Failure{Kind: domain.Mismatch, Message: fmt.Sprintf("%s is in zone %s, not %s, and label %s has one machine for each zone",
		attempt.NodeName(), attempt.Zone(), claimed, machine.Label)}
}

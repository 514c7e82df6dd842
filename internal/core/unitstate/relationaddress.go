package unitstate

import (
	"maps"
	"net/netip"

	"github.com/muster-ha/muster/internal/core/domain"
)

// The keys of a unit's relation data that its agent supplies.
const privateAddress, ingressAddress, egressSubnets = "private-address", "ingress-address", "egress-subnets"

// addresses returns those keys for an endpoint, or nil while the machine has no address in its space.
func (v View) addresses(endpoint string) map[string]string {
	for _, device := range v.Networks[v.Bindings.SpaceOf(endpoint)].Devices {
		if len(device.Addresses) == 0 {
			continue
		}
		best := device.Addresses[0].Address
		settings := map[string]string{privateAddress: best, ingressAddress: best, egressSubnets: ""}
		// A host that was added by name has no address to make a subnet of.
		if address, err := netip.ParseAddr(best); err == nil {
			settings[egressSubnets] = netip.PrefixFrom(address, address.BitLen()).String()
		}
		return settings
	}
	return nil
}

// ownSettings returns the unit's data. One that enters starts with none, even if it has been in the relation before.
func (s side) ownSettings(v View) map[string]string {
	own := s.data[domain.DataOwner(s.unit)]
	if _, in := v.Unit.Progress.Relations[s.Key.ID]; !in || own == nil {
		return nil
	}
	return own.Settings
}

// addressChanges returns what brings the address keys of the unit's data up to date, besides those that the charm has taken over.
func (s side) addressChanges(v View, known RelationRecord) map[string]*string {
	current, changes, size := s.ownSettings(v), map[string]*string{}, 0
	for key, value := range v.addresses(known.Endpoint) {
		switch {
		case known.OwnAddresses[key] || current[key] == value:
		case value == "":
			changes[key] = nil
		default:
			changes[key], size = &value, size+len(key)+len(value)
		}
	}
	for key, value := range current {
		if _, replaced := changes[key]; !replaced {
			size += len(key) + len(value)
		}
	}
	if size > domain.MaxRelationData {
		// The controllers would refuse it, again and again.
		return nil
	}
	return changes
}

// withAddresses adds to a commit's changes the address keys that are out of date. So the commit
// that enters a relation has them, and no other unit sees this one without.
func (r Record) withAddresses(v View, changes domain.UnitChanges) domain.UnitChanges {
	for id, known := range r.Relations {
		s, exists := v.sideOf(id, known)
		if !exists || s.Life != domain.Alive || v.Goal.Dying {
			continue
		}
		if addresses := s.addressChanges(v, known); len(addresses) > 0 {
			written := changes.Relations[id]
			maps.Copy(addresses, written.Unit)
			written.Unit = addresses
			changes.Relations = with(changes.Relations, id, written)
		}
	}
	return changes
}

// nextToReaddress returns the step, if one is needed, that tells the unit's relations of its new address.
func (r Record) nextToReaddress(v View) (Step, bool) {
	for id, known := range r.Relations {
		s, _ := v.sideOf(id, known)
		// The controllers ignore the writes of a unit that is not in the relation. The commit that enters it brings the keys.
		_, in := v.Unit.Progress.Relations[id]
		if own := s.data[domain.DataOwner(s.unit)]; in && own != nil && !own.Departed && s.Life == domain.Alive && len(s.addressChanges(v, known)) > 0 {
			return save(r.restate(v), "updating the unit's address in its relations"), true
		}
	}
	return Step{}, false
}

// afterWrites notes the address keys that a hook or a command has written.
func (r Record) afterWrites(changes domain.UnitChanges) Record {
	for id, written := range changes.Relations {
		for _, key := range []string{privateAddress, ingressAddress, egressSubnets} {
			known, entered := r.Relations[id]
			if _, has := written.Unit[key]; has && entered {
				known.OwnAddresses = with(known.OwnAddresses, key, true)
				r.Relations = with(r.Relations, id, known)
			}
		}
	}
	return r
}

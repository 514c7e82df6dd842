package declaration

import (
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rename returns the machines with the labels that renamed-from gives them. A
// machine that is being removed is renamed too, since it still holds its zone.
func (d *differ) rename(groups []Group, machines []domain.Machine, adopt map[domain.MachineID]string) []domain.Machine {
	machines = slices.Clone(machines)
	ofHosts, ofContainers := heirs(groups), map[string]map[string]string{}
	for _, group := range groups {
		if !group.Unlabelled {
			ofContainers[group.Label] = heirs(group.Containers)
		} else if renames := heirs(group.Containers); len(renames) > 0 {
			ofContainers[""] = renames
		}
	}
	labels := map[domain.MachineID]string{}
	// A host comes before its containers.
	for i, machine := range machines {
		id, renames := machine.Key.ID, ofHosts
		if id.IsContainer() {
			renames = ofContainers[labels[id.Host()]]
		}
		if label, renamed := renames[machine.Label]; renamed {
			machines[i].Label, d.renamed[id] = label, machine.Label
			d.rewrites[id] = machines[i]
		}
		if labels[id] = machines[i].Label; labels[id] == "" {
			labels[id] = adopt[id]
		}
	}
	return machines
}

// heirs maps each former label to the present one.
func heirs(groups []Group) map[string]string {
	labels := map[string]string{}
	for _, group := range groups {
		for _, former := range group.RenamedFrom {
			labels[former] = group.Label
		}
	}
	return labels
}

// maxHints keeps a prompt short when a whole file has been rewritten.
const maxHints = 10

// hints finds the machines that are no longer declared while like ones are added, and says how to keep them.
func (d *differ) hints(machines []domain.Machine) (hints []string) {
	byID := make(map[domain.MachineID]domain.Machine, len(machines))
	for _, machine := range machines {
		byID[machine.Key.ID] = machine
	}
	staying, going := map[peers]bool{}, map[peers]int{}
	for _, entry := range d.Existing {
		if group := (peers{host: entry.ID.Host(), label: entry.Label}); entry.Fate == Removed || entry.Fate == Surplus {
			going[group]++
		} else {
			staying[group] = true
		}
	}
	adding := map[peers]int{}
	for _, addition := range d.Additions {
		adding[peers{host: addition.Host, label: addition.Label}] += addition.Count
	}
	for _, entry := range lists.Filter(d.Existing, func(e Entry) bool { return e.Fate == Removed || e.Fate == Surplus }) {
		machine, old := byID[entry.ID], peers{host: entry.ID.Host(), label: entry.Label}
		for _, addition := range d.Additions {
			fresh, hint := peers{host: addition.Host, label: addition.Label}, ""
			sameNode := namesNode(addition.Placement) && (askedFor(addition.Placement, machine) || d.isOn(addition.Placement, machine))
			switch {
			case fresh.host != old.host || fresh.label == old.label || addition.Unlabelled:
			case !staying[old] && !d.declared[old] && !staying[fresh] && (sameNode || adding[fresh] == going[old] || hasShape(addition.Group, machine)):
				hint = fmt.Sprintf(`label %s is no longer declared, and %s is new. If that is a rename, add "renamed-from: %[1]s" to %[2]s, which keeps the machines`, old.label, fresh.label)
			case sameNode:
				hint = fmt.Sprintf("%s lists the node of machine %s (%s). To move that machine without wiping it: muster set-label %[1]s %[2]s", fresh.label, entry.ID, old.label)
			}
			if hint != "" && !slices.Contains(hints, hint) {
				if hints = append(hints, hint); len(hints) == maxHints {
					return hints
				}
			}
		}
	}
	return hints
}

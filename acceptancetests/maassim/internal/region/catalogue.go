package region

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// Catalogue is the things that machines refer to by name. It only ever grows.
type Catalogue struct {
	Networks     []*Network
	Zones, Pools []Named
	// Tags and Arches are all that a machine or VM host has ever had.
	Tags, Arches []string
}

func newCatalogue(inv inventory.Inventory) *Catalogue {
	cat := &Catalogue{Zones: []Named{{ID: 1, Name: defaultName}}, Pools: []Named{{ID: 0, Name: defaultName}}, Arches: []string{defaultArch}}
	for i, space := range slices.Sorted(maps.Keys(inv.Spaces)) {
		cat.Networks = append(cat.Networks, &Network{ID: i + 1, Space: space, Subnet: inv.Spaces[space], DHCP: bootsFrom(inv, space)})
	}
	return cat
}

func bootsFrom(inv inventory.Inventory, space string) bool {
	return slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return n.Spaces[0] == space }) ||
		slices.ContainsFunc(inv.VMHosts, func(h inventory.VMHost) bool { return slices.Index(h.Spaces, space) == 0 })
}

// enrol finds a zone or pool by name, creating it if need be.
func enrol(list *[]Named, name string) Named {
	name = cmp.Or(name, defaultName)
	if i := slices.IndexFunc(*list, func(n Named) bool { return n.Name == name }); i >= 0 {
		return (*list)[i]
	}
	added := Named{ID: (*list)[0].ID + len(*list), Name: name}
	*list = append(*list, added)
	return added
}

func (cat *Catalogue) enrolTags(tags []string) []string {
	for _, tag := range tags {
		if !slices.Contains(cat.Tags, tag) {
			cat.Tags = append(cat.Tags, tag)
		}
	}
	return append([]string{}, tags...)
}

func (cat *Catalogue) enrolArch(arch string) string {
	arch = cmp.Or(arch, defaultArch)
	if !strings.Contains(arch, "/") {
		arch += "/generic"
	}
	if !slices.Contains(cat.Arches, arch) {
		cat.Arches = append(cat.Arches, arch)
	}
	return arch
}

func (cat *Catalogue) network(space string) *Network {
	return first(cat.Networks, func(n *Network) bool { return n.Space == space })
}

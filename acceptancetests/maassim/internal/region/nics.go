package region

import (
	"fmt"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// vlanTagBase, with a network's id, is its tag on a VLAN interface.
const vlanTagBase = 100

func (f *fleet) addNICs(m *machine, node inventory.Node) {
	add := func(nic NIC) string {
		f.lastID.nic++
		nic.ID = f.lastID.nic
		nic.MAC = fmt.Sprintf("52:54:00:%02x:%02x:%02x", nic.ID>>16&0xff, nic.ID>>8&0xff, nic.ID&0xff)
		if len(nic.Parents) > 0 {
			nic.MAC = m.NICs[0].MAC
		}
		m.NICs = append(m.NICs, nic)
		return nic.Name
	}
	ports := 0
	addPort := func(network *Network, mode LinkMode) string {
		ports++
		return add(NIC{Name: fmt.Sprintf("eth%d", ports-1), Type: Physical, Network: network, Mode: mode})
	}

	var trunk string
	if network := f.catalogue.network(node.Spaces[0]); node.Bond {
		members := []string{addPort(network, NoLink), addPort(network, NoLink)}
		trunk = add(NIC{Name: "bond0", Type: Bond, Parents: members, Network: network, Mode: AutoLink})
	} else {
		trunk = addPort(network, AutoLink)
	}
	for _, space := range node.VLANSpaces {
		network := f.catalogue.network(space)
		name := fmt.Sprintf("%s.%d", trunk, vlanTagBase+network.ID)
		add(NIC{Name: name, Type: VLAN, Parents: []string{trunk}, Network: network, Mode: AutoLink})
	}
	for _, space := range node.Spaces[1:] {
		addPort(f.catalogue.network(space), AutoLink)
	}
	for _, space := range node.UnconfiguredSpaces {
		if space == Undefined {
			addPort(f.catalogue.network(space), NoLink)
		} else {
			addPort(f.catalogue.network(space), LinkUp)
		}
	}
	for range node.DisconnectedNICs {
		addPort(nil, NoLink)
	}
}

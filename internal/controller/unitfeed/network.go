package unitfeed

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// network returns an instance's place in a space. The space "" is the model's
// default if the instance is in it, and otherwise has all its addresses.
func (m Model) network(instance plugins.Instance, space string) domain.Network {
	devices := m.devices(instance, cmp.Or(space, m.DefaultSpace))
	if len(devices) == 0 && space == "" {
		devices = m.devices(instance, "")
	}
	return domain.Network{Devices: devices}
}

// devices returns those that have a usable address in a space, or in any if that
// is "". Those with IPv4 come first, as in the addresses that status shows.
func (m Model) devices(instance plugins.Instance, space string) []domain.NetworkDevice {
	var withIPv4, others []domain.NetworkDevice
	for _, nic := range instance.Interfaces {
		device, hasIPv4 := domain.NetworkDevice{Name: nic.Name, MAC: nic.MAC}, false
		for _, address := range domain.Addresses(plugins.Instance{Interfaces: []plugins.Interface{nic}}, "") {
			if in, cidr := m.locate(address, nic.Space); space == "" || in == space {
				device.Addresses = append(device.Addresses, domain.NetworkAddress{Address: address.String(), CIDR: cidr})
				hasIPv4 = hasIPv4 || address.Is4()
			}
		}
		if hasIPv4 {
			withIPv4 = append(withIPv4, device)
		} else if len(device.Addresses) > 0 {
			others = append(others, device)
		}
	}
	return slices.Concat(withIPv4, others)
}

// locate returns an address's space, and the narrowest subnet there that holds it. A device
// that names no space, as on a manual host, is in that of the subnet. The addresses of
// the local cloud, and of a container behind its host's NAT, have neither.
func (m Model) locate(address netip.Addr, named string) (space, cidr string) {
	space, longest := named, -1
	for _, candidate := range m.Spaces {
		if named != "" && candidate.Name != named {
			continue
		}
		for _, subnet := range candidate.Subnets {
			if prefix, err := netip.ParsePrefix(subnet.CIDR); err == nil && prefix.Contains(address) && prefix.Bits() > longest {
				space, cidr, longest = candidate.Name, prefix.Masked().String(), prefix.Bits()
			}
		}
	}
	return space, cidr
}

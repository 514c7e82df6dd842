package domain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/plugins"
)

// Addresses returns an instance's usable addresses in a space, or in any if
// space is "": IPv4 first, and otherwise in the cloud's order.
func Addresses(instance plugins.Instance, space string) []netip.Addr {
	var v4, v6 []netip.Addr
	for _, device := range instance.Interfaces {
		if space != "" && device.Space != space {
			continue
		}
		for _, address := range device.Addresses {
			switch address = address.Unmap(); {
			case !address.IsValid(), address.IsUnspecified(), address.IsLinkLocalUnicast():
			case address.Is4():
				v4 = append(v4, address)
			default:
				v6 = append(v6, address)
			}
		}
	}
	return append(v4, v6...)
}

// PreferredAddresses is Addresses with those in one space first.
func PreferredAddresses(instance plugins.Instance, space string) []netip.Addr {
	addresses := Addresses(instance, space)
	for _, address := range Addresses(instance, "") {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// ChoosePeerAddress returns the address that raft is to use on an instance, or
// says why there is none. The present address stays while it is allowed. A
// cluster's first controller, which has no peers to disagree with, takes its
// first address where any other would find the choice ambiguous.
func ChoosePeerAddress(instance plugins.Instance, haSpace string, present netip.Addr, first bool) (netip.Addr, error) {
	candidates := Addresses(instance, haSpace)
	switch {
	case slices.Contains(candidates, present):
		return present, nil
	case len(candidates) == 0 && haSpace != "":
		return netip.Addr{}, errors.Errorf("no address in juju-ha-space %q", haSpace)
	case len(candidates) == 0:
		return netip.Addr{}, errors.New("the cloud has reported no address yet")
	case haSpace != "" || first:
		return candidates[0], nil
	}
	var choices []string
	networks := map[string]bool{}
	for _, device := range instance.Interfaces {
		usable := Addresses(plugins.Instance{Interfaces: []plugins.Interface{device}}, "")
		if len(usable) == 0 {
			continue
		}
		network := cmp.Or(device.Space, device.Name)
		networks[network] = true
		choices = append(choices, fmt.Sprintf("%s (%s)", usable[0], network))
	}
	if len(networks) > 1 {
		return netip.Addr{}, errors.Errorf("several addresses could carry replication: %s; set juju-ha-space to choose one",
			strings.Join(choices, ", "))
	}
	return candidates[0], nil
}

// PeerAddress returns where a controller's raft listens, and false if nowhere yet.
func (c Controllers) PeerAddress(machine Controller) (netip.AddrPort, bool) {
	address := machine.Controller.PeerAddress
	return netip.AddrPortFrom(address, c.Cluster.Settings().RaftPort), address.IsValid()
}

// ListenAddresses returns where a controller's API listens: in a space, or
// everywhere if space is "".
func (c Controllers) ListenAddresses(machine Controller, space string) []string {
	return c.Cluster.WithAPIPort(Addresses(machine.Attempt.Instance, space))
}

// WithAPIPort returns each address as host:port, with the port of the cluster's API.
func (c Cluster) WithAPIPort(addresses []netip.Addr) []string {
	port := c.Settings().APIPort
	return lists.Map(addresses, func(a netip.Addr) string { return netip.AddrPortFrom(a, port).String() })
}

// APIAddresses returns the published addresses: those of raft's members, in a
// space, or in all if space is "" or no member is in it.
func (c Controllers) APIAddresses(space string) []string {
	var addresses []string
	for _, machine := range c.Machines {
		if c.Membership.Has(machine.Member()) {
			addresses = append(addresses, c.ListenAddresses(machine, space)...)
		}
	}
	if len(addresses) == 0 && space != "" {
		return c.APIAddresses("")
	}
	return addresses
}

// AgentAddresses returns where agents are to reach the controllers.
func (c Controllers) AgentAddresses() []string {
	return c.APIAddresses(c.Cluster.Settings().MgmtSpace)
}

package domain

import (
	"net/netip"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/plugins"
)

// family is a version of IP. Raft's members must all be in one.
type family string

const (
	ipv4 family = "IPv4"
	ipv6 family = "IPv6"
)

func (f family) has(address netip.Addr) bool {
	return address.IsValid() && address.Unmap().Is4() == (f == ipv4)
}

// only returns an instance without its addresses of the other family.
func (f family) only(instance plugins.Instance) plugins.Instance {
	instance.Interfaces = slices.Clone(instance.Interfaces)
	for i, device := range instance.Interfaces {
		instance.Interfaces[i].Addresses = lists.Filter(device.Addresses, f.has)
	}
	return instance
}

// ChoosePeerAddress returns the address that raft is to use on a controller. It
// considers only addresses of the IP version that the controllers share.
func (c Controllers) ChoosePeerAddress(machine Controller) (netip.Addr, error) {
	space, instance := c.Cluster.Config.HASpace(), machine.Attempt.Instance
	if shared, found := c.peerFamily(space); found && len(Addresses(instance, space)) > 0 {
		if instance = shared.only(instance); len(Addresses(instance, space)) == 0 {
			return netip.Addr{}, errors.Errorf("the controllers replicate over %s, and it has no such address; set juju-ha-space to a space with a family that all have", shared)
		}
	}
	alone := len(c.Membership.Members) == 1 && c.Membership.Has(machine.Member())
	return ChoosePeerAddress(instance, space, machine.Controller.PeerAddress, alone)
}

// peerFamily returns a family that all the voters have: the one in use, if it
// will do. A sole voter also tries to suit the machines that are joining it,
// since it can change its address without losing quorum.
func (c Controllers) peerFamily(space string) (family, bool) {
	var voters, joiners []Controller
	for _, machine := range c.Machines {
		switch {
		case len(Addresses(machine.Attempt.Instance, space)) == 0:
		case c.Membership.Votes(machine.Member()):
			voters = append(voters, machine)
		case machine.WantsRole() && machine.Started():
			joiners = append(joiners, machine)
		}
	}
	if len(voters) == 0 {
		return "", false
	}
	preferred, groups := []family{ipv4, ipv6}, [][]Controller{voters}
	if ipv6.has(voters[0].Controller.PeerAddress) {
		slices.Reverse(preferred)
	}
	if sole := !slices.ContainsFunc(c.Membership.Members, func(m Member) bool { return m.Voter && m.ID != voters[0].Member() }); sole {
		groups = [][]Controller{slices.Concat(voters, joiners), voters}
	}
	for _, group := range groups {
		for _, f := range preferred {
			lacks := func(machine Controller) bool {
				return !slices.ContainsFunc(Addresses(machine.Attempt.Instance, space), f.has)
			}
			if !slices.ContainsFunc(group, lacks) {
				return f, true
			}
		}
	}
	return "", false
}

package lxd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// network is something that a NIC can be attached to.
type network struct {
	name         string
	managed, nat bool
	// addresses are the host's or the router's, IPv4 first, with their subnets' lengths.
	addresses []netip.Prefix
}

func (n network) device() rest.Config {
	if n.managed {
		return rest.Config{"type": "nic", "network": n.name}
	}
	return rest.Config{"type": "nic", "nictype": "bridged", "parent": n.name}
}

func (n network) ipv6Only() bool { return len(n.addresses) > 0 && n.addresses[0].Addr().Is6() }

// routesTo returns a route through the network's router to each address of a family that it has.
func (n network) routesTo(addresses []string) ([]route, error) {
	var routes []route
	for _, text := range addresses {
		to, err := netip.ParseAddr(text)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(n.addresses, func(router netip.Prefix) bool { return router.Addr().Is4() == to.Is4() }); i >= 0 {
			routes = append(routes, route{To: netip.PrefixFrom(to, to.BitLen()).String(), Via: n.addresses[i].Addr().String(), OnLink: true})
		}
	}
	return routes, nil
}

func networkNamed(networks []network, name string) (network, bool) {
	if i := slices.IndexFunc(networks, func(n network) bool { return n.name == name }); i >= 0 {
		return networks[i], true
	}
	return network{name: name}, false
}

func attachedTo(device rest.Config) string { return cmp.Or(device["network"], device["parent"]) }

// networks lists LXD's own networks and its host's bridges.
func (s *site) networks(ctx context.Context, project string) ([]network, error) {
	all, err := rest.Get[[]rest.Network](ctx, s.api, rest.Path(project, "networks").Expanded())
	if err != nil {
		return nil, err
	}
	var networks []network
	for _, listed := range all {
		n := network{name: listed.Name, managed: listed.Managed, nat: listed.Config.IsTrue("ipv4.nat") || listed.Config.IsTrue("ipv6.nat")}
		switch {
		// A restricted certificate is not shown the config, but may read a bridge's state.
		case listed.Managed && (len(listed.Config) > 0 || listed.Type != "bridge"):
			for _, key := range []string{"ipv4.address", "ipv6.address"} {
				if address, err := netip.ParsePrefix(listed.Config[key]); err == nil {
					n.addresses = append(n.addresses, address)
				}
			}
		case listed.Type == "bridge":
			link, err := rest.Get[rest.Link](ctx, s.api, rest.Path(project, "networks", listed.Name, "state"))
			// A bridge that is still being made, or has just gone, has no state.
			if err != nil && !rest.HasStatus(err, http.StatusNotFound) {
				return nil, err
			}
			n.addresses = slices.SortedFunc(slices.Values(globalAddresses(link)), netip.Prefix.Compare)
		default:
			continue
		}
		networks = append(networks, n)
	}
	slices.SortFunc(networks, func(a, b network) int { return strings.Compare(a.name, b.name) })
	return networks, nil
}

func (p *provider) Spaces(ctx context.Context) ([]plugins.Space, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	networks, err := s.visibleNetworks(ctx)
	var spaces []plugins.Space
	for _, n := range networks {
		space := plugins.Space{ID: n.name, Name: n.name}
		for _, address := range n.addresses {
			cidr := address.Masked().String()
			if !slices.ContainsFunc(space.Subnets, func(subnet plugins.Subnet) bool { return subnet.CIDR == cidr }) {
				space.Subnets = append(space.Subnets, plugins.Subnet{ID: n.name + "/" + cidr, CIDR: cidr})
			}
		}
		spaces = append(spaces, space)
	}
	return spaces, err
}

// nicPlan is all the NICs of a new instance. The first has the default route.
type nicPlan struct {
	nics []plannedNIC
	note string
}

type plannedNIC struct {
	device  rest.Config
	network network
	space   string
	routes  []route
}

// planNICs keeps the profile's NICs that are not excluded, and adds one for
// each wanted space that they do not reach.
func planNICs(profile rest.Devices, networks []network, spaces plugins.Filter) (nicPlan, error) {
	var plan nicPlan
	for _, name := range nicNames(profile) {
		if n, _ := networkNamed(networks, attachedTo(profile[name])); !slices.Contains(spaces.Exclude, n.name) {
			plan.nics = append(plan.nics, plannedNIC{device: profile[name], network: n, space: n.name})
		}
	}
	for _, space := range spaces.Include {
		if slices.ContainsFunc(plan.nics, func(nic plannedNIC) bool { return nic.space == space }) {
			continue
		}
		n, found := networkNamed(networks, space)
		if !found {
			return plan, plugins.Errorf(plugins.Invalid, "space %q is not a network of this LXD", space)
		}
		plan.nics = append(plan.nics, plannedNIC{device: n.device(), network: n, space: space})
	}
	if len(plan.nics) == 0 {
		return plan, plugins.Errorf(plugins.Invalid, "the instance would have no network: add a NIC to LXD's default profile, or name one in the spaces constraint")
	}
	return plan, nil
}

// ethernet is an entry of cloud-init's network-config, version 2.
type ethernet struct {
	Match      map[string]string `yaml:"match,omitempty"`
	DHCP4      bool              `yaml:"dhcp4"`
	DHCP6      bool              `yaml:"dhcp6"`
	Identifier string            `yaml:"dhcp-identifier"`
	Overrides  map[string]int    `yaml:"dhcp4-overrides,omitempty"`
	Routes     []route           `yaml:"routes,omitempty"`
}

type route struct {
	To  string `yaml:"to"`
	Via string `yaml:"via"`
	// OnLink lets the route be added before DHCP has given an address.
	OnLink bool `yaml:"on-link"`
}

// apply gives an instance the plan's NICs in place of its profile's, and has
// cloud-init bring up each: by itself it configures only the first.
func (plan nicPlan) apply(instance *rest.NewInstance, profile rest.Devices) error {
	for _, name := range nicNames(profile) {
		instance.Devices[name] = rest.Config{"type": "none"}
	}
	ethernets := map[string]ethernet{}
	for i, nic := range plan.nics {
		name := fmt.Sprintf("eth%d", i)
		device := maps.Clone(nic.device)
		device["name"] = name
		entry := ethernet{DHCP4: !nic.network.ipv6Only(), DHCP6: nic.network.ipv6Only(), Identifier: "mac", Routes: nic.routes}
		if entry.DHCP4 {
			entry.Overrides = map[string]int{"route-metric": 100 * (i + 1)}
		}
		if instance.Type == typeVM {
			// A virtual machine's kernel chooses its own interface names.
			sum := sha256.Sum256([]byte(instance.Name + name))
			device["hwaddr"] = fmt.Sprintf("00:16:3e:%02x:%02x:%02x", sum[0], sum[1], sum[2])
			entry.Match = map[string]string{"macaddress": device["hwaddr"]}
		}
		instance.Devices[name], ethernets[name] = device, entry
		instance.Config[keySpacePrefix+name] = nic.space
	}
	document, err := yaml.Marshal(struct {
		Version   int                 `yaml:"version"`
		Ethernets map[string]ethernet `yaml:"ethernets"`
	}{2, ethernets})
	instance.Config["cloud-init.network-config"] = string(document)
	instance.Config[keyNote] = plan.note
	return err
}

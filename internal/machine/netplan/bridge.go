package netplan

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"
)

const ethernetAddressBytes = 6

var (
	// movedKeys are a device's addressing. Any other key is about the link, and stays.
	movedKeys = []string{
		"addresses", "gateway4", "gateway6", "routes", "routing-policy", "nameservers", "link-local", "optional-addresses",
		"dhcp4", "dhcp6", "dhcp-identifier", "dhcp4-overrides", "dhcp6-overrides", "critical", "accept-ra", "ra-overrides",
		"ipv6-privacy", "ipv6-address-generation", "ipv6-address-token", "ipv6-mtu",
	}
	// sharedKeys apply to the port and the bridge alike.
	sharedKeys = []string{"mtu", "optional", "renderer"}

	bridgeableKinds = []string{"ethernets", "bonds", "vlans"}
)

// bridgeLink returns the files that change when a link is put in a bridge.
func bridgeLink(files Files, links []Link, link Link) (Files, error) {
	all, err := definitionsIn(files)
	if err != nil {
		return nil, err
	}
	id, err := identify(all, link)
	if err != nil {
		return nil, err
	}
	if inOpenVSwitch(all)[id] {
		return nil, errors.New("it belongs to Open vSwitch")
	}
	// netplan takes InfiniBand's long address, but the kernel bridges only Ethernet.
	if mac, err := net.ParseMAC(link.MAC); err != nil || len(mac) != ethernetAddressBytes {
		return nil, errors.New("it is not Ethernet")
	}
	name := BridgeName(link.Name)
	if slices.ContainsFunc(links, func(l Link) bool { return l.Name == name }) {
		return nil, errors.Errorf("there is already a device called %s", name)
	}
	for _, d := range all {
		if err := d.forbids(id, name); err != nil {
			return nil, err
		}
	}
	changed := Files{}
	for _, d := range all {
		if d.id != id {
			continue
		}
		bridge := newMapping()
		if len(changed) == 0 {
			set(bridge, "interfaces", &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{quoted(id)}})
			// Left to itself the bridge would make up a MAC, which DHCP and the switches do not know.
			set(bridge, "macaddress", quoted(link.MAC))
			// With spanning tree, the host would be cut off while the bridge listens, or by a switch's BPDU guard.
			set(bridge, "parameters", newMapping(plain("stp"), plain("false"), plain("forward-delay"), plain("0")))
		}
		moveAddressing(d.settings, bridge)
		if len(bridge.Content) == 0 {
			continue
		}
		if get(d.network, "bridges") == nil {
			set(d.network, "bridges", newMapping())
		}
		bridges := get(d.network, "bridges")
		bridges.Content = append(bridges.Content, plain(name), bridge)
		if changed[d.path], err = encode(d.document); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func moveAddressing(port, bridge *yaml.Node) {
	var kept []*yaml.Node
	for key, value := range pairs(port) {
		moved := slices.Contains(movedKeys, key.Value)
		if moved || slices.Contains(sharedKeys, key.Value) {
			bridge.Content = append(bridge.Content, key, value)
		}
		if !moved {
			kept = append(kept, key, value)
		}
	}
	port.Content = kept
}

// forbids says why a definition stands in the way of putting device id in a bridge of that name.
func (d definition) forbids(id, bridge string) error {
	members := get(d.settings, "interfaces")
	switch {
	case d.id == bridge:
		return errors.Errorf("%s already defines %s", d.path, bridge)
	case members != nil && slices.ContainsFunc(members.Content, func(member *yaml.Node) bool { return member.Value == id }):
		return errors.Errorf("it is part of %s", d.id)
	case d.id != id:
		return nil
	case !slices.Contains(bridgeableKinds, d.kind):
		return errors.Errorf("it is among netplan's %s, and is no Ethernet NIC, bond or VLAN", d.kind)
	case path.Dir(d.path) != Dir:
		return errors.Errorf("it is set up by %s, outside %s", d.path, Dir)
	}
	return nil
}

// selector is how netplan tells which links an id stands for.
type selector struct{ setName, name, mac, driver string }

// identify returns the id under which netplan sets up a link, and no other link.
func identify(all []definition, link Link) (string, error) {
	selectors := map[string]selector{}
	for _, d := range all {
		old, match := selectors[d.id], get(d.settings, "match")
		selectors[d.id] = selector{
			setName: cmp.Or(text(d.settings, "set-name"), old.setName),
			name:    cmp.Or(text(match, "name"), old.name),
			mac:     cmp.Or(text(match, "macaddress"), old.mac),
			driver:  cmp.Or(text(match, "driver"), old.driver),
		}
	}
	var byName, byMAC []string
	for id, s := range selectors {
		switch {
		case s.setName == link.Name, s.setName == "" && s.name == link.Name, s == selector{} && id == link.Name:
			byName = append(byName, id)
		case s.setName == "" && s.mac != "" && strings.EqualFold(s.mac, link.MAC):
			byMAC = append(byMAC, id)
		}
	}
	// A bond or a VLAN has the MAC of a NIC under it, so a name says more.
	ids := byName
	if len(ids) == 0 {
		ids = byMAC
	}
	switch slices.Sort(ids); len(ids) {
	case 0:
		return "", errors.New("netplan does not pick it out by its name or MAC")
	case 1:
		return ids[0], nil
	default:
		return "", errors.Errorf("netplan defines it more than once, as %s", strings.Join(ids, " and "))
	}
}

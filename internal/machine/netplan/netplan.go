// Package netplan works out how to put a host's network device in a bridge.
// It does no I/O.
//
// netplan merges its files, by rules that differ from key to key. So a device's
// addressing moves to the bridge within each file that gives any, and netplan
// then merges the bridge's parts exactly as it merged the device's.
package netplan

import (
	stderrors "errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"
)

// Dir holds the only files that are changed. netplan's others belong to
// packages, or do not last beyond a boot.
const Dir = "/etc/netplan"

// Files are the contents of netplan's files, by path.
type Files map[string]string

// Link is a network device as the kernel shows it.
type Link struct {
	Name, MAC string
	IsBridge  bool
	Addresses []netip.Addr
}

// In reports whether the link has an address in one of the subnets.
func (l Link) In(subnets ...netip.Prefix) bool {
	return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return slices.ContainsFunc(l.Addresses, subnet.Contains) })
}

// Space is a named set of subnets.
type Space struct {
	Name    string
	Subnets []netip.Prefix
}

// Bridge is a new bridge, which takes over its one port's place in a space.
type Bridge struct {
	Name    string         `json:"name"`
	Port    string         `json:"port"`
	Subnets []netip.Prefix `json:"subnets"`
}

// InPlace reports whether the bridge has taken over from its port.
func (b Bridge) InPlace(links []Link) bool {
	inSpace := func(name string) bool {
		return slices.ContainsFunc(links, func(link Link) bool { return link.Name == name && link.In(b.Subnets...) })
	}
	return inSpace(b.Name) && !inSpace(b.Port)
}

// Change is what gives a host a bridge in some spaces.
type Change struct {
	Bridges []Bridge `json:"bridges"`
	// Before and After have only the files that change.
	Before Files `json:"before"`
	After  Files `json:"after"`
}

// Plan returns the change that bridges each space that has no bridge yet. The
// error names the spaces that cannot have one; the change is good for the rest.
func Plan(files Files, links []Link, spaces []Space) (Change, error) {
	change := Change{Before: Files{}, After: Files{}}
	current := maps.Clone(files)
	switches := openVSwitchBridges(files)
	bridged := func(link Link) bool {
		return link.IsBridge || slices.Contains(switches, link.Name) || change.HasPort(link.Name)
	}
	var obstacles []error
	for _, space := range spaces {
		inSpace := slices.DeleteFunc(slices.Clone(links), func(link Link) bool { return !link.In(space.Subnets...) })
		slices.SortFunc(inSpace, func(a, b Link) int { return strings.Compare(a.Name, b.Name) })
		if slices.ContainsFunc(inSpace, bridged) {
			continue
		}
		port, changed, err := bridgeFirst(current, links, inSpace)
		if err != nil {
			obstacles = append(obstacles, errors.Annotatef(err, "space %s", space.Name))
			continue
		}
		change.Bridges = append(change.Bridges, Bridge{Name: BridgeName(port), Port: port, Subnets: space.Subnets})
		for path, content := range changed {
			change.Before[path], change.After[path], current[path] = files[path], content, content
		}
	}
	return change, stderrors.Join(obstacles...)
}

// HasPort reports whether the change puts the device in a bridge.
func (c Change) HasPort(name string) bool {
	return slices.ContainsFunc(c.Bridges, func(b Bridge) bool { return b.Port == name })
}

// bridgeFirst bridges the first of the candidates that can be.
func bridgeFirst(files Files, links, candidates []Link) (port string, changed Files, err error) {
	if len(candidates) == 0 {
		return "", nil, errors.New("the host has no address in it")
	}
	var obstacles []string
	for _, candidate := range candidates {
		if changed, err = bridgeLink(files, links, candidate); err == nil {
			return candidate.Name, changed, nil
		}
		obstacles = append(obstacles, fmt.Sprintf("%s cannot be bridged: %v", candidate.Name, err))
	}
	return "", nil, errors.New(strings.Join(obstacles, "; "))
}

// BridgeName returns the name that Juju would give a device's bridge, so that
// a site's firewall rules and scripts go on matching.
func BridgeName(device string) string {
	const longest = 15
	device = strings.ReplaceAll(device, ".", "-")
	for _, name := range []string{"br-" + device, "b-" + device, "b-" + strings.TrimPrefix(device, "en")} {
		if len(name) <= longest {
			return name
		}
	}
	return fmt.Sprintf("b-%06x-%s", crc32.ChecksumIEEE([]byte(device))&0xffffff, device[len(device)-6:])
}

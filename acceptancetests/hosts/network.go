//go:build hosts

package hosts

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Families says which kinds of address a bridge hands out.
type Families int

// The kinds of bridge.
const (
	IPv4Only Families = iota
	IPv6Only
	DualStack
)

// Network is a bridge of the private LXD.
type Network struct {
	Name string
	// IPv4 and IPv6 are the tests' addresses on it, with their subnets' lengths.
	IPv4, IPv6 netip.Prefix
}

var bridges atomic.Uint32

// AddBridge makes a bridge with subnets of its own, which lasts until the test
// ends. By then nothing may be using it.
func AddBridge(t testing.TB, families Families) Network {
	t.Helper()
	n := bridges.Add(1)
	network := Network{Name: fmt.Sprintf("mbr%d", n)}
	ipv4, ipv6 := "none", "none"
	if families != IPv6Only {
		ipv4 = fmt.Sprintf("10.77.%d.1/24", n)
		network.IPv4 = netip.MustParsePrefix(ipv4)
	}
	if families != IPv4Only {
		ipv6 = fmt.Sprintf("fd77:0:0:%x::1/64", n)
		network.IPv6 = netip.MustParsePrefix(ipv6)
	}
	LXC(t, "network", "create", network.Name, "ipv4.address="+ipv4, "ipv4.nat=false", "ipv6.address="+ipv6, "ipv6.nat=false")
	t.Cleanup(func() { LXC(t, "network", "delete", network.Name) })
	return network
}

// Partition silently drops every frame to or from the container, until heal is
// called, the container restarts or the test ends. Exec still works.
func (c Container) Partition(t testing.TB) (heal func()) {
	t.Helper()
	table := "bridge " + uniqueName("cut")
	rules := []string{
		"add table " + table,
		"add chain " + table + " from { type filter hook prerouting priority 0; }",
		"add chain " + table + " towards { type filter hook postrouting priority 0; }",
	}
	for line := range strings.Lines(LXC(t, "config", "show", c.Name)) {
		if _, veth, found := strings.Cut(strings.TrimSpace(line), ".host_name: "); found {
			rules = append(rules, "add rule "+table+" from iifname "+veth+" drop", "add rule "+table+" towards oifname "+veth+" drop")
		}
	}
	if len(rules) == 3 {
		t.Fatalf("%s has no link to cut; is it running?", c.Name)
	}
	run(t, "nft", strings.Join(rules, "; "))
	heal = sync.OnceFunc(func() { run(t, "nft", "delete table "+table) })
	t.Cleanup(heal)
	return heal
}

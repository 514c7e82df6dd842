package netplan_test

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/machine/netplan"
)

const first, second = "/etc/netplan/50-cloud-init.yaml", "/etc/netplan/60-site.yaml"

func link(name, mac, address string) netplan.Link {
	return netplan.Link{Name: name, MAC: "52:54:00:00:00:" + mac, Addresses: []netip.Addr{netip.MustParseAddr(address)}}
}

func space(name, subnet string) netplan.Space {
	return netplan.Space{Name: name, Subnets: []netip.Prefix{netip.MustParsePrefix(subnet)}}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func sample(t *testing.T, name string) netplan.Files {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return netplan.Files{first: string(content)}
}

func TestANICABondAndAVLANHandOverTheirAddressing(t *testing.T) {
	links := []netplan.Link{link("eno1", "01", "10.0.0.5"), link("bond0", "02", "10.1.0.5"), link("bond0.20", "02", "10.2.0.5")}
	links[0].Addresses = append(links[0].Addresses, netip.MustParseAddr("fd00::5"))
	spaces := []netplan.Space{space("admin", "10.0.0.0/24"), space("admin6", "fd00::/64"), space("none", "10.9.0.0/24"), space("public", "10.1.0.0/24"), space("db", "10.2.0.0/24")}
	change, err := netplan.Plan(sample(t, "maas.yaml"), links, spaces)
	same(t, "space none: the host has no address in it", err.Error())
	same(t, sample(t, "maas.yaml"), change.Before)
	same(t, sample(t, "maas-bridged.yaml"), change.After)
	same(t, 3, len(change.Bridges))

	bridge := link("br-eno1", "01", "10.0.0.5")
	bridge.IsBridge = true
	same(t, false, change.Bridges[0].InPlace(links))
	same(t, false, change.Bridges[0].InPlace(append(links, bridge)))
	same(t, true, change.Bridges[0].InPlace([]netplan.Link{{Name: "eno1"}, bridge}))

	again, err := netplan.Plan(change.After, []netplan.Link{{Name: "eno1"}, bridge}, spaces[:1])
	if err != nil || len(again.Bridges) > 0 {
		t.Errorf("a bridged space gave %v, %v", again.Bridges, err)
	}
}

func TestEachFileKeepsItsPartOfTheAddressing(t *testing.T) {
	change, err := netplan.Plan(netplan.Files{
		first:                        "network:\n  ethernets:\n    lan:\n      match:\n        macaddress: 52:54:00:00:00:0A\n      addresses: [10.0.0.5/24]\n",
		second:                       "network:\r\n  ethernets:\r\n    lan:\r\n      routes: [{to: default, via: 10.0.0.1}]\r\n",
		"/etc/netplan/70-wake.yaml":  "network: {ethernets: {lan: {wakeonlan: true}}}",
		"/etc/netplan/80-empty.yaml": "# nothing\n",
	}, []netplan.Link{link("eth0", "0a", "10.0.0.5")}, []netplan.Space{space("lan", "10.0.0.0/24")})
	if err != nil {
		t.Fatal(err)
	}
	same(t, netplan.Files{
		first: `network:
  ethernets:
    lan:
      match:
        macaddress: 52:54:00:00:00:0A
  bridges:
    br-eth0:
      interfaces: ["lan"]
      macaddress: "52:54:00:00:00:0a"
      parameters:
        stp: false
        forward-delay: 0
      addresses: [10.0.0.5/24]
`,
		second: "network:\n  ethernets:\n    lan: {}\n  bridges:\n    br-eth0:\n      routes: [{to: default, via: 10.0.0.1}]\n",
	}, change.After)
}

func TestWhatCannotBeBridgedIsLeftAlone(t *testing.T) {
	for want, files := range map[string]netplan.Files{
		"does not pick it out":          {first: `network: {ethernets: {all: {match: {name: "e*"}, dhcp4: true}}}`},
		"by its name or MAC":            {},
		"more than once, as eth0 and x": {first: `network: {ethernets: {eth0: {}, x: {match: {name: eth0}}}}`},
		"part of blue":                  {first: `network: {ethernets: {eth0: {}}, vrfs: {blue: {interfaces: [eth0]}}}`},
		"netplan's wifis":               {first: `network: {wifis: {eth0: {}}}`},
		"Open vSwitch":                  {first: `network: {bonds: {eth0: {openvswitch: {}}}}`},
		"belongs to Open vSwitch":       {first: `network: {bonds: {eth0: {interfaces: [a]}}, ethernets: {a: {openvswitch: {}}}}`},
		"already defines br-eth0":       {first: `network: {ethernets: {eth0: {}}, bridges: {br-eth0: {}}}`},
		"outside /etc/netplan":          {first: `network: {ethernets: {eth0: {}}}`, "/run/netplan/eth0.yaml": `network: {ethernets: {eth0: {dhcp4: true}}}`},
		second + ": yaml":               {first: `network: {ethernets: {eth0: {}}}`, second: "network: ["},
		"aliases have no end":           {first: `network: &a {ethernets: *a}`},
	} {
		change, err := netplan.Plan(files, []netplan.Link{link("eth0", "01", "10.0.0.5")}, []netplan.Space{space("lan", "10.0.0.0/24")})
		if err == nil || !strings.Contains(err.Error(), want) || len(change.Bridges)+len(change.After) > 0 {
			t.Errorf("got %v, %v; want no change, and %q", change, err, want)
		}
	}
}

func TestOpenVSwitchsBridgesAndTheirVLANsNeedNoBridge(t *testing.T) {
	change, err := netplan.Plan(netplan.Files{first: `network:
  ethernets: {eno1: {match: {macaddress: "52:54:00:00:00:01"}, set-name: eno1}}
  vlans: {br-ex.100: {id: 100, link: br-ex, addresses: [10.1.0.5/24]}}
  bridges: {br-ex: {interfaces: [eno1], openvswitch: {}, addresses: [10.0.0.5/24]}}
`}, []netplan.Link{link("br-ex", "01", "10.0.0.5"), link("br-ex.100", "01", "10.1.0.5")}, []netplan.Space{space("lan", "10.0.0.0/24"), space("db", "10.1.0.0/24")})
	if err != nil || len(change.Bridges) > 0 {
		t.Errorf("got %v, %v; want no change", change.Bridges, err)
	}
}

func TestInfiniBandIsLeftAlone(t *testing.T) {
	ib := link("ib0", "01"+strings.Repeat(":00", 14), "10.0.0.5")
	change, err := netplan.Plan(netplan.Files{first: `network: {ethernets: {ib0: {addresses: [10.0.0.5/24]}}}`}, []netplan.Link{ib}, []netplan.Space{space("lan", "10.0.0.0/24")})
	if err == nil || !strings.Contains(err.Error(), "not Ethernet") || len(change.Bridges) > 0 {
		t.Errorf("got %v, %v; want no change", change.Bridges, err)
	}
}

func TestBridgeNamesFitTheKernel(t *testing.T) {
	for device, want := range map[string]string{
		"eth0": "br-eth0", "bond0.100": "br-bond0-100", "enp59s0f1.100": "b-enp59s0f1-100", "enx001122334455": "b-x001122334455",
	} {
		same(t, want, netplan.BridgeName(device))
	}
	a, b := netplan.BridgeName("storage-a.1000"), netplan.BridgeName("tenancy-a.1000")
	if len(a) != 15 || a == b || !strings.HasSuffix(a, "-a-1000") {
		t.Errorf("long names gave %s and %s", a, b)
	}
}

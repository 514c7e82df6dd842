package lxd

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// containerInDB is a container on a bridge in space db, whose host reaches the controllers another way.
func containerInDB(t *testing.T) rest.NewInstance {
	t.Helper()
	prefixes := func(cidr string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(cidr)} }
	host := containerHost{spaces: map[string][]netip.Prefix{"db": prefixes("10.1.0.0/24")}}
	spec := plugins.Spec{Settings: map[string]string{settingViaNAT: "10.0.0.6 fd00::6"}}
	spec.Constraints.Spaces.Include = []string{"db"}
	plan, err := host.planNICs([]network{
		{name: "br-eth1", addresses: prefixes("10.1.0.5/24")},
		{name: natBridgeName, managed: true, nat: true, addresses: prefixes("10.213.254.1/24")},
	}, spec)
	succeeds(t, err)
	instance, err := newInstance(plugins.AcquireRequest{Mark: testMark, Spec: spec}, rest.Devices{"root": {"type": "disk", "path": "/", "pool": "default"}}, plan)
	succeeds(t, err)
	return instance
}

func TestAContainerHasRoutesToTheControllersThroughItsHost(t *testing.T) {
	var config struct{ Ethernets map[string]ethernet }
	succeeds(t, yaml.Unmarshal([]byte(containerInDB(t).Config["cloud-init.network-config"]), &config))
	same(t, config.Ethernets["eth0"].Routes, nil)
	same(t, config.Ethernets["eth1"].Routes, []route{{To: "10.0.0.6/32", Via: "10.213.254.1", OnLink: true}})
}

func TestASpaceThatGivesNoAddressIsNamed(t *testing.T) {
	made := containerInDB(t)
	inst := rest.Instance{Name: made.Name, Status: statusRunning, Config: made.Config, AllDevices: made.Devices}
	inst.State.Network = map[string]rest.Link{}
	lease := func(nic, address string) {
		inst.Config["volatile."+nic+".hwaddr"] = "mac of " + nic
		var link rest.Link
		succeeds(t, json.Unmarshal(fmt.Appendf(nil, `{"hwaddr": "mac of %s", "addresses": [{"address": %q, "netmask": "24", "scope": "global"}]}`, nic, address), &link))
		inst.State.Network[nic] = link
	}
	same(t, describe(inst, "host").Message, "waiting for an address from DHCP in space db")
	lease("eth1", "10.213.254.9")
	same(t, describe(inst, "host").Message, "no address from DHCP in space db; also behind NAT on lxdbr0, to reach the controllers")
	lease("eth0", "10.1.0.9")
	same(t, describe(inst, "host").Message, "also behind NAT on lxdbr0, to reach the controllers")
}

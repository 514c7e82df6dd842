package maas

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func readyNode(name, zone string, cores uint64, tags, spaces string) api.Node {
	node := api.Node{
		ID: api.SystemID("id-" + name), Hostname: name, FQDN: name + ".maas", Status: api.Ready, Architecture: "amd64/generic",
		Cores: cores, MemMiB: cores * 2048, Tags: strings.Fields(tags), Zone: api.Ref{Name: zone}, Pool: api.Ref{Name: "default"},
		BootDisk: api.Disk{Bytes: cores * 10240 * mebibyte},
	}
	for space := range strings.FieldsSeq(spaces) {
		node.Interfaces = append(node.Interfaces, api.Interface{Enabled: true, VLAN: api.VLAN{Space: space}, Links: []api.Link{{Mode: api.Auto}}})
	}
	return node
}

func TestMatchingAndShortfalls(t *testing.T) {
	big, mid, small := readyNode("big", "z1", 8, "juju", "first"), readyNode("mid", "z2", 4, "juju gpu", "first"), readyNode("small", "z1", 2, "", "first isolated")
	arm, locked, busy := readyNode("arm", "z3", 1, "arm", "first"), readyNode("locked", "z4", 1, "", "first"), readyNode("busy", "z1", 1, "juju", "first")
	arm.Architecture, locked.Locked, busy.Status = "arm64/generic", true, api.Deployed
	big.Pool.Name, mid.VMHost.Name = "gold", "host"
	big.Disks = []api.Disk{{Bytes: 1 << 40, Tags: []string{"hdd"}}, {Bytes: 80 << 30, Tags: []string{"ssd"}, Filesystem: api.Filesystem{MountPoint: "/"}}}
	mid.Interfaces = append(mid.Interfaces, api.Interface{Enabled: true, VLAN: api.VLAN{Space: "isolated"}, Links: []api.Link{{Mode: "link_up"}}})
	nodes := []api.Node{big, mid, small, arm, locked, busy}

	type constraints = plugins.Constraints
	not := func(names ...string) plugins.Filter { return plugins.Filter{Exclude: names} }
	for _, c := range []struct {
		constraints constraints
		placement   plugins.Placement
		pool, want  string
	}{
		{want: "small mid big"},
		{constraints: constraints{Tags: only("juju", "gpu")}, want: "mid"},
		{constraints: constraints{Tags: not("gpu", "unheard-of")}, want: "small big"},
		{constraints: constraints{Zones: only("z2", "z9")}, want: "mid"},
		{constraints: constraints{Zones: not("z2")}, want: "small big"},
		{constraints: constraints{Spaces: only("first", "isolated")}, want: "small"},
		{constraints: constraints{Spaces: not("isolated")}, want: "mid big"},
		{constraints: constraints{Cores: 4}, want: "mid big"},
		{constraints: constraints{MemMiB: 8193}, want: "big"},
		{constraints: constraints{RootDiskMiB: 40960}, want: "mid big"},
		{constraints: constraints{RootDiskSource: "ssd"}, want: "big"},
		{constraints: constraints{VirtType: virtualMachine}, want: "mid"},
		{placement: plugins.Placement{Zone: "z1"}, want: "small big"},
		{placement: plugins.Placement{Host: "mid"}, want: "mid"},
		{placement: plugins.Placement{Host: "Mid.maas"}, want: "mid"},
		{placement: plugins.Placement{Instance: "id-big"}, want: "big"},
		{pool: "gold", want: "big"},
		{pool: "lead", want: "5 nodes ready; none of those is in pool lead"},
		{placement: plugins.Placement{Host: "mid.other"}, want: "5 nodes ready; none of those is named mid.other"},
		{constraints: constraints{Tags: only("juju"), Spaces: only("isolated")}, want: "5 nodes ready; 2 have tag juju; none of those is in isolated"},
		{constraints: constraints{Tags: only("gpu"), Cores: 5}, want: "5 nodes ready; 1 has tag gpu; none of those has 5 or more cores"},
		{constraints: constraints{RootDiskSource: "hdd"}, want: "5 nodes ready; none of those has a root disk tagged hdd"},
		{constraints: constraints{Zones: only("z4")}, want: "5 nodes ready; 1 is in zone z4; none of those is unlocked"},
		{constraints: constraints{Tags: only("arm")}, want: "5 nodes ready; 1 has tag arm; none of those has a usable architecture; muster has no agent for arm64"},
	} {
		spec := amd64Spec(c.constraints)
		spec.Placement, spec.Settings = c.placement, map[string]string{settingPool: c.pool}
		matches, shortfall := matchNodes(nodes, spec)
		var names []string
		for _, node := range matches {
			names = append(names, node.Hostname)
		}
		if got := strings.Join(names, " ") + shortfall; got != c.want {
			t.Errorf("%+v: got %q; want %q", c, got, c.want)
		}
	}
}

func TestShortfallWithNothingReadySaysWhatIsWanted(t *testing.T) {
	_, shortfall := matchNodes(nil, amd64Spec(plugins.Constraints{Tags: only("vm"), Zones: only("z1")}))
	same(t, "0 nodes ready; waiting for one that has tag vm and is in zone z1", shortfall)
}

func TestWhenComposingIsAllowed(t *testing.T) {
	never := map[string]string{settingCompose: composeNever}
	for _, c := range []struct {
		spec plugins.Spec
		want bool
	}{
		{plugins.Spec{}, true},
		{plugins.Spec{Constraints: plugins.Constraints{Tags: plugins.Filter{Exclude: []string{"gpu"}}}, Placement: plugins.Placement{Zone: "z1"}}, true},
		{plugins.Spec{Settings: never}, false},
		{plugins.Spec{Settings: never, Constraints: plugins.Constraints{VirtType: virtualMachine}}, true},
		{plugins.Spec{Constraints: plugins.Constraints{Tags: only("vm"), VirtType: virtualMachine}}, false},
		{plugins.Spec{Placement: plugins.Placement{Host: "vm-3"}}, false},
		{plugins.Spec{Placement: plugins.Placement{Instance: "abc123"}}, false},
	} {
		if got := mayCompose(c.spec); got != c.want {
			t.Errorf("%+v: got %t", c.spec, got)
		}
	}
}

func TestVMHostsComeLeastUsedFirst(t *testing.T) {
	host := func(name string, usedMiB, overcommit float64) api.VMHost {
		return api.VMHost{
			Name: name, Architectures: []string{"i386/generic", "amd64/generic"}, Capabilities: []string{"composable"},
			Total: api.Resources{Cores: 8, MemMiB: 8192, DiskBytes: 1e12}, Used: api.Resources{MemMiB: usedMiB},
			CPUOvercommit: 1, MemOvercommit: overcommit,
		}
	}
	hosts := []api.VMHost{host("full", 8192, 1), host("stretched", 8192, 2), host("refusing", 0, 1), host("half", 4096, 1), host("idle", 0, 1)}
	refusals, now, order := &backoffs[vmOrder]{}, time.Now(), orderFor(hosts[2], amd64Spec(plugins.Constraints{}))
	refusals.try(order, now)
	refusals.fail(order, "refused", now)
	suitable, _ := matchHosts(hosts, amd64Spec(plugins.Constraints{}), refusals, now)
	var names []string
	for _, h := range suitable {
		names = append(names, h.Name)
	}
	same(t, []string{"idle", "half", "stretched", "refusing"}, names)
	_, shortfall := matchHosts(hosts, amd64Spec(plugins.Constraints{Cores: 9}), refusals, now)
	same(t, "5 VM hosts; none of those has room for cores=9 mem=2048M and 8 GB of disk", shortfall)
}

func TestDistroSeries(t *testing.T) {
	for want, spec := range map[string]plugins.Spec{
		"":             {},
		"noble":        {Base: plugins.Base{OS: "ubuntu", Channel: "24.04/stable"}},
		"ubuntu/28.04": {Base: plugins.Base{OS: "ubuntu", Channel: "28.04"}},
		"custom/gold":  {Base: plugins.Base{OS: "ubuntu", Channel: "24.04"}, Constraints: plugins.Constraints{ImageID: "custom/gold"}},
	} {
		same(t, want, distroSeries(spec))
	}
}

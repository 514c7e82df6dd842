package maas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const virtualMachine = "virtual-machine"

func checkSpec(spec plugins.Spec) error {
	if virt := spec.Constraints.VirtType; virt != "" && virt != virtualMachine {
		return plugins.Errorf(plugins.Invalid, "virt-type is %q; MAAS offers only %s", virt, virtualMachine)
	}
	if compose := spec.Settings[settingCompose]; compose != "" && compose != composeFallback && compose != composeNever {
		return plugins.Errorf(plugins.Invalid, "%s is %q; want %s or %s", settingCompose, compose, composeFallback, composeNever)
	}
	return nil
}

// matchNodes returns the free nodes that suit the spec, cheapest first, or
// else the reason that there are none.
func matchNodes(nodes []api.Node, spec plugins.Spec) (matches []api.Node, shortfall string) {
	ready := slices.DeleteFunc(slices.Clone(nodes), func(n api.Node) bool { return n.Status != api.Ready })
	matches, shortfall = applyRequirements(ready, verb{"node ready", "nodes ready"}, nodeRequirements(spec))
	// MAAS's own measure: a core costs as much as a GiB.
	cost := func(n api.Node) uint64 { return n.Cores*1024 + n.MemMiB }
	slices.SortFunc(matches, func(a, b api.Node) int {
		return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ID, b.ID))
	})
	return matches, shortfall
}

// attributes are what a node has, and what a VM takes from its host.
type attributes struct {
	zone, pool string
	tags       []string
	arches     []string
}

func nodeAttributes(n api.Node) attributes {
	return attributes{zone: n.Zone.Name, pool: n.Pool.Name, tags: n.Tags, arches: []string{debianArch(n.Architecture)}}
}

// addAttributes adds the requirements that nodes and VM hosts have in common.
func (rs *requirements[T]) addAttributes(spec plugins.Spec, of func(T) attributes) {
	c := spec.Constraints
	if pool := spec.Settings[settingPool]; pool != "" {
		rs.add(is, "in pool "+pool, func(x T) bool { return of(x).pool == pool })
	}
	for _, tag := range c.Tags.Include {
		rs.add(has, "tag "+tag, func(x T) bool { return slices.Contains(of(x).tags, tag) })
	}
	for _, tag := range c.Tags.Exclude {
		rs.add(is, "without tag "+tag, func(x T) bool { return !slices.Contains(of(x).tags, tag) })
	}
	if zone := spec.Placement.Zone; zone != "" {
		rs.add(is, "in zone "+zone, func(x T) bool { return of(x).zone == zone })
	}
	if zones := c.Zones.Include; len(zones) > 0 {
		rs.add(is, "in zone "+strings.Join(zones, " or "), func(x T) bool { return slices.Contains(zones, of(x).zone) })
	}
	for _, zone := range c.Zones.Exclude {
		rs.add(is, "outside zone "+zone, func(x T) bool { return of(x).zone != zone })
	}
	if c.Arch != "" {
		rs.add(is, c.Arch, func(x T) bool { return slices.Contains(of(x).arches, c.Arch) })
	}
}

// addAgent comes last, so that it is blamed only when nothing else is wrong.
func (rs *requirements[T]) addAgent(spec plugins.Spec, of func(T) attributes) {
	*rs = append(*rs, requirement[T]{
		verb: has, object: "a usable architecture", implied: true,
		met: func(x T) bool { return chooseArch(of(x).arches, spec) != "" },
		hint: func(rejected []T) string {
			var arches []string
			for _, x := range rejected {
				arches = append(arches, of(x).arches...)
			}
			slices.Sort(arches)
			return noAgent(slices.Compact(arches)...)
		},
	})
}

func noAgent(arches ...string) string {
	return "muster has no agent for " + strings.Join(arches, " or ")
}

// chooseArch returns the first of the arches that the spec allows, if any.
func chooseArch(arches []string, spec plugins.Spec) string {
	for _, arch := range arches {
		if slices.Contains(spec.Arches, arch) && cmp.Or(spec.Constraints.Arch, arch) == arch {
			return arch
		}
	}
	return ""
}

func nodeRequirements(spec plugins.Spec) requirements[api.Node] {
	var rs requirements[api.Node]
	c := spec.Constraints
	if host := spec.Placement.Host; host != "" {
		rs.add(is, "named "+host, func(n api.Node) bool { return answersTo(n, host) })
	}
	if id := spec.Placement.Instance; id != "" {
		rs.add(has, "system id "+string(id), func(n api.Node) bool { return n.ID == api.SystemID(id) })
	}
	rs.addAttributes(spec, nodeAttributes)
	rs = append(rs, requirement[api.Node]{
		verb: has, object: "a record that muster can read", implied: true,
		met:  func(n api.Node) bool { return n.Flaw == "" },
		hint: func(odd []api.Node) string { return odd[0].Name() + ": " + odd[0].Flaw },
	})
	rs.imply(has, "a disk", hasDisk)
	for _, space := range c.Spaces.Include {
		rs.add(is, "in "+space, func(n api.Node) bool { return inSpace(n, space) })
	}
	for _, space := range c.Spaces.Exclude {
		rs.add(is, "outside "+space, func(n api.Node) bool { return !inSpace(n, space) })
	}
	if c.Cores > 0 {
		rs.add(has, fmt.Sprintf("%d or more cores", c.Cores), func(n api.Node) bool { return n.Cores >= c.Cores })
	}
	if c.MemMiB > 0 {
		rs.add(has, fmt.Sprintf("%dM or more of memory", c.MemMiB), func(n api.Node) bool { return n.MemMiB >= c.MemMiB })
	}
	if c.RootDiskMiB > 0 {
		rs.add(has, fmt.Sprintf("a root disk of %dM or more", c.RootDiskMiB),
			func(n api.Node) bool { return rootDisk(n).Bytes/mebibyte >= c.RootDiskMiB })
	}
	for _, tag := range storageTags(c) {
		rs.add(has, "a root disk tagged "+tag, func(n api.Node) bool { return slices.Contains(rootDisk(n).Tags, tag) })
	}
	if c.VirtType == virtualMachine {
		rs.add(verb{"is a", "are each a"}, "virtual machine", func(n api.Node) bool { return n.VMHost.Name != "" })
	}
	rs.imply(is, "out of quarantine", func(n api.Node) bool { return !slices.Contains(spec.Avoid, plugins.InstanceID(n.ID)) })
	rs.imply(is, "unlocked", func(n api.Node) bool { return !n.Locked })
	rs.imply(has, "an interface that gets an address", func(n api.Node) bool { return len(interfaces(n)) > 0 })
	rs.addAgent(spec, nodeAttributes)
	return rs
}

// hasDisk is false for a node that MAAS would deploy to memory, unasked. It would
// lose its agent at a reboot, and its network to muster's user data.
func hasDisk(node api.Node) bool { return len(node.Disks) > 0 || node.BootDisk.Bytes > 0 }

func answersTo(node api.Node, host string) bool {
	return strings.EqualFold(node.Hostname, host) || strings.EqualFold(node.FQDN, host)
}

func inSpace(node api.Node, space string) bool {
	return slices.ContainsFunc(interfaces(node), func(nic plugins.Interface) bool { return nic.Space == space })
}

func storageTags(c plugins.Constraints) []string {
	return strings.FieldsFunc(c.RootDiskSource, func(r rune) bool { return r == ',' || r == ' ' })
}

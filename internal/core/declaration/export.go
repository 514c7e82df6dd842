package declaration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// Export describes a model's machines as groups. Applied to that model they
// change nothing, and applied to an empty one they add like machines.
type Export struct {
	Cloud domain.Cloud
	// Machines are in order.
	Machines []domain.Machine
	Nodes    Nodes
	// UserData lacks the texts that the caller may not see.
	UserData map[domain.Digest]string
	// PinNodes places each machine on the node that it has, and not as it was asked for.
	PinNodes bool

	containers map[domain.MachineID][]domain.Machine
	warnings   []string
}

// Groups returns the groups, and what they fail to describe.
func (e *Export) Groups() (_ []Group, warnings []string) {
	e.warnings, e.containers = nil, map[domain.MachineID][]domain.Machine{}
	for _, machine := range e.Machines {
		if host := machine.Key.ID.Host(); machine.Life == domain.Alive {
			e.containers[host] = append(e.containers[host], machine)
		}
	}
	var hosts []domain.Machine
	for _, host := range e.containers[""] {
		if host.Controller == nil || host.Label != "" {
			hosts = append(hosts, host)
		} else if len(e.containers[host.Key.ID]) > 0 {
			e.warnf(`the containers on controller %s are left out, since it has no label; to include them: muster set-label controller %[1]s`, host.Key.ID)
		}
	}
	var groups []Group
	for _, set := range gather(hosts) {
		group := e.describe(set)
		e.place(&group, set.machines)
		group.Containers = e.describeContainers(set.machines)
		if err := group.Check(false); err != nil {
			e.warnf("apply will refuse the file until this is corrected: %v", err)
		}
		groups = append(groups, group)
	}
	return groups, e.warnings
}

func (e *Export) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(e.warnings, warning) {
		e.warnings = append(e.warnings, warning)
	}
}

// machineSet is the machines of one group.
type machineSet struct {
	name     string
	machines []domain.Machine
}

// gather makes a set of each label, and of the unlabelled machines of each shape.
func gather(machines []domain.Machine) (sets []machineSet) {
	type shape struct {
		base        plugins.Base
		constraints constraints.Value
		pool        string
	}
	byName, names := map[string][]domain.Machine{}, map[shape]string{}
	for _, machine := range lists.Filter(machines, func(m domain.Machine) bool { return m.Label != "" }) {
		byName[machine.Label] = append(byName[machine.Label], machine)
	}
	for _, machine := range lists.Filter(machines, func(m domain.Machine) bool { return m.Label == "" }) {
		key := shape{machine.Base, machine.Constraints, machine.Group.Pool}
		if names[key] == "" || len(byName[names[key]]) == MaxCount {
			names[key] = "unlabelled"
			for n := 2; byName[names[key]] != nil; n++ {
				names[key] = fmt.Sprintf("unlabelled-%d", n)
			}
		}
		byName[names[key]] = append(byName[names[key]], machine)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sets = append(sets, machineSet{name, byName[name]})
	}
	return sets
}

// shared returns the value that all of some machines have, and whether there is one.
func shared[T comparable](machines []domain.Machine, of func(domain.Machine) T) (value T, agreed bool) {
	if values := slices.Compact(lists.Map(machines, of)); len(values) == 1 {
		return values[0], true
	}
	return value, false
}

// describe gives a group what its machines have in common.
func (e *Export) describe(set machineSet) Group {
	machines := set.machines
	group := Group{Label: set.name, Count: len(machines), Unlabelled: machines[0].Label == "", Constraints: machines[0].Constraints}
	leftOut := func(key any) { e.warnf("the machines of %s differ in %s, so the file leaves that out", set.name, key) }
	var agreed bool
	if group.Base, agreed = shared(machines, func(m domain.Machine) plugins.Base { return m.Base }); !agreed {
		leftOut("base")
	}
	if _, agreed = shared(machines, func(m domain.Machine) constraints.Value { return m.Constraints }); !agreed {
		leftOut("some constraints")
		for _, key := range group.Constraints.Keys() {
			if _, same := shared(machines, func(m domain.Machine) constraints.Value { return m.Constraints.Only(key) }); !same {
				group.Constraints = group.Constraints.Without(key)
			}
		}
	}
	pool := func(m domain.Machine) string { return m.Group.Pool }
	if group.Pool, agreed = shared(machines, pool); !agreed {
		// Any other pool would be given to the machines that wait.
		if group.Pool, _ = shared(lists.Filter(machines, mayChangePool), pool); group.Pool == "" {
			leftOut(PoolKey)
		}
	}
	digest, agreed := shared(machines, func(m domain.Machine) domain.Digest { return m.Group.UserData })
	switch text, visible := e.UserData[digest]; {
	case agreed && digest == "":
	case group.Unlabelled:
		e.warnf("the user data of machines without a label is left out")
	case !agreed:
		group.UserData = HiddenUserData
		e.warnf("the machines of %s differ in user data, so the file has %q; write it there before you add machines", set.name, HiddenUserData)
	case !visible:
		group.UserData = HiddenUserData
		e.warnf("you may not see the user data of %s, so the file has %q, and cannot add machines to that group", set.name, HiddenUserData)
	default:
		group.UserData = text
	}
	group.OnePerZone = !group.Unlabelled && slices.ContainsFunc(machines, func(m domain.Machine) bool { return m.Group.OnePerZone })
	return group
}

// place gives a group one placement if that describes all its machines, and otherwise a list.
func (e *Export) place(group *Group, machines []domain.Machine) {
	if to, agreed := shared(machines, e.placementOf); agreed && !namesNode(to) && (!group.OnePerZone || len(machines) == 1) {
		group.Placement = to
		return
	}
	seen := map[placement.Directive]bool{}
	for _, to := range lists.Map(machines, e.placementOf) {
		// The machine of an entry that cannot be repeated is counted, but not placed.
		if to.Kind != placement.None && (!seen[to] || to.Kind == placement.Zone && !group.OnePerZone) {
			group.Placements, seen[to] = append(group.Placements, to), true
		}
	}
}

func (e *Export) placementOf(machine domain.Machine) placement.Directive {
	description := e.Cloud.Description
	node, found := e.Nodes[machine.Key.ID]
	// Elsewhere an instance is made for its machine, and its name means nothing to another.
	nodesLast := description.NamedHosts && !description.Traits.SizedOnHost
	if machine.Placement.Kind == placement.SSH || !nodesLast || machine.Adopted == "" && (!e.PinNodes || !found || node.Created) {
		return machine.Placement
	}
	if named, err := placement.Parse(node.Instance.Name); err == nil && named.Kind == placement.Host {
		return named
	}
	return placement.Directive{Kind: placement.Instance, Value: string(cmp.Or(node.Instance.ID, machine.Adopted))}
}

func (e *Export) describeContainers(hosts []domain.Machine) (groups []Group) {
	var all []domain.Machine
	for _, host := range hosts {
		all = append(all, e.containers[host.Key.ID]...)
	}
	for _, set := range gather(all) {
		group, byHost := e.describe(set), map[domain.MachineID]int{}
		for _, container := range set.machines {
			byHost[container.Key.ID.Host()]++
		}
		counts := lists.Map(hosts, func(host domain.Machine) int { return byHost[host.Key.ID] })
		if group.Count = counts[0]; slices.Min(counts) != slices.Max(counts) {
			group.Count, group.Counts = 0, counts
		}
		groups = append(groups, group)
	}
	return groups
}

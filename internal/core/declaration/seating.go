package declaration

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// This file matches the machines that exist with those that a group declares. It
// goes by what each machine is, and never by its position in a list.

// Nodes holds where a model's machines are. It lacks those that are nowhere yet.
type Nodes map[domain.MachineID]domain.Whereabouts

// slot is one of the machines that a group declares.
type slot struct {
	// want is an entry of the group's list of placements, if it has one for this slot.
	want placement.Directive
	// machine has no id while the slot is empty.
	machine domain.Machine
}

func (s slot) isEmpty() bool { return s.machine.Key.ID == "" }

func namesNode(to placement.Directive) bool { return to.NamesHost() || to.Kind == placement.SSH }

func slotsOf(group Group) []slot {
	slots := make([]slot, group.Count)
	// Sorted, so that the order in the file decides nothing.
	for i, want := range slices.SortedFunc(slices.Values(group.Placements), comparePlacements) {
		slots[i].want = want
	}
	return slots
}

func comparePlacements(a, b placement.Directive) int { return strings.Compare(a.String(), b.String()) }

// suits says whether a machine may fill a slot.
type suits func(want placement.Directive, machine domain.Machine) bool

// fill gives each empty slot the first machine that suits it, and returns the other machines.
func fill(slots []slot, machines []domain.Machine, suitable suits) []domain.Machine {
	for i := range slots {
		if !slots[i].isEmpty() {
			continue
		}
		for at := range machines {
			if suitable(slots[i].want, machines[at]) {
				slots[i].machine = machines[at]
				machines = slices.Delete(machines, at, at+1)
				break
			}
		}
	}
	return machines
}

// isOn reports whether a placement names the node that a machine has.
func (d *differ) isOn(want placement.Directive, machine domain.Machine) bool {
	if !namesNode(want) {
		return false
	}
	node, found := d.nodes[machine.Key.ID]
	if want.Kind == placement.Instance {
		return want.Value == string(cmp.Or(node.Instance.ID, machine.Adopted))
	}
	// An SSH target's port and user tell hosts apart, and its instance has neither.
	return want.Kind == placement.Host && found && constraints.Check(plugins.Spec{Placement: want.Plugin()}, nil, node.Instance) == nil
}

func (d *differ) isIn(want placement.Directive, machine domain.Machine) bool {
	return want.Kind == placement.Zone && d.nodes[machine.Key.ID].Instance.Hardware.Zone == want.Value
}

func askedFor(want placement.Directive, machine domain.Machine) bool {
	has := machine.Placement
	return want.Kind != placement.None && (want == has || want.Kind == placement.Host && has.Kind == placement.Host && strings.EqualFold(want.Value, has.Value))
}

func isFree(want placement.Directive, _ domain.Machine) bool { return want.Kind == placement.None }

// seat fills a group's slots from the machines with its label, which come best first, and returns the rest.
func (d *differ) seat(group Group, members []domain.Machine) (slots []slot, rest []domain.Machine) {
	passes := []suits{isFree}
	if len(group.Placements) > 0 {
		passes = []suits{
			func(want placement.Directive, m domain.Machine) bool { return askedFor(want, m) && d.isOn(want, m) },
			d.isOn, askedFor, d.isIn,
			// A machine whose entry has gone is the one to go.
			func(want placement.Directive, m domain.Machine) bool {
				return isFree(want, m) && m.Placement.Kind == placement.None
			},
			isFree,
		}
	}
	slots = slotsOf(group)
	// Neither set-label nor a mapping may push out a machine that was counted before.
	lateness := func(m domain.Machine) int { return max(oneIf(m.LabelledByHand), 2*oneIf(d.adopted[m.Key.ID])) }
	for turn := range 3 {
		some := lists.Filter(members, func(m domain.Machine) bool { return lateness(m) == turn })
		for _, pass := range passes {
			some = fill(slots, some, pass)
		}
		rest = append(rest, some...)
	}
	return slots, rest
}

// seatUnlabelled fills the slots of the unlabelled groups of a host, or of the model. Its result is by group.
func (d *differ) seatUnlabelled(host domain.MachineID, groups []Group) map[string][]slot {
	groups = lists.Filter(groups, func(g Group) bool { return g.Unlabelled })
	if len(groups) == 0 {
		return nil
	}
	// A group that asks for little must not take the machine of one that asks for more.
	slices.SortStableFunc(groups, func(a, b Group) int { return demands(b) - demands(a) })
	slots := map[string][]slot{}
	for _, group := range groups {
		slots[group.Label] = slotsOf(group)
		for i := range slots[group.Label] {
			slots[group.Label][i].want = cmp.Or(slots[group.Label][i].want, group.Placement)
		}
	}
	machines := slices.Clone(d.unlabelled[host])
	for _, pass := range []func(Group, placement.Directive, domain.Machine) bool{
		func(_ Group, want placement.Directive, m domain.Machine) bool {
			return namesNode(want) && askedFor(want, m)
		},
		func(g Group, want placement.Directive, m domain.Machine) bool {
			return d.isOn(want, m) && (want.Kind == placement.Instance || hasShape(g, m))
		},
		func(g Group, want placement.Directive, m domain.Machine) bool {
			return want == m.Placement && isExactly(g, m)
		},
		func(g Group, want placement.Directive, m domain.Machine) bool {
			return d.isOn(want, m) || (askedFor(want, m) || d.isIn(want, m)) && hasShape(g, m)
		},
		func(g Group, want placement.Directive, m domain.Machine) bool {
			return isFree(want, m) && hasShape(g, m)
		},
	} {
		for _, group := range groups {
			machines = fill(slots[group.Label], machines, func(want placement.Directive, m domain.Machine) bool { return pass(group, want, m) })
		}
	}
	return slots
}

func demands(group Group) int {
	return len(group.Constraints.Keys()) + oneIf(group.Base != noBase) + oneIf(group.Pool != "")
}

func isExactly(group Group, machine domain.Machine) bool {
	return group.Base == machine.Base && group.Constraints.Equal(machine.Constraints) && group.Pool == machine.Group.Pool
}

// hasShape holds for every machine that is added for a group, so that none is added twice.
func hasShape(group Group, machine domain.Machine) bool {
	if isExactly(group, machine) {
		return true
	}
	wanted := group.Constraints
	if machine.Key.ID.IsContainer() {
		wanted = wanted.Only(domain.ContainerConstraints...)
	}
	return baseDriftAsAdded(group.Base, machine) == "" && group.Pool == machine.Group.Pool && wanted.Over(machine.Constraints).Equal(machine.Constraints)
}

// checkNamedOnce refuses a list that names one node in two ways, since a second machine would wait for it for ever.
func (d *differ) checkNamedOnce(group Group, slots []slot) error {
	for _, empty := range lists.Filter(slots, func(s slot) bool { return s.isEmpty() && namesNode(s.want) }) {
		if other, found := lists.Find(slots, func(s slot) bool { return !s.isEmpty() && namesNode(s.want) && d.isOn(empty.want, s.machine) }); found {
			return domain.NotValidf("%q lists the node of machine %s twice, as %s and as %s", group.Label, other.machine.Key.ID, other.want, empty.want)
		}
	}
	return nil
}

// rivalry names the machines of a group with a list that could stand in for one that has no slot.
func (d *differ) rivalry(group Group, machine domain.Machine) placement.Directive {
	if want, found := lists.Find(group.Placements, func(want placement.Directive) bool {
		return want.Kind == placement.Zone && askedFor(want, machine) || machine.Placement.Kind == placement.None && d.isIn(want, machine)
	}); found {
		return want
	}
	if len(group.Placements) == 0 || machine.Placement.Kind == placement.None {
		return placement.Directive{}
	}
	return placement.Directive{Kind: placement.Machine, Value: string(machine.Key.ID)}
}

// shareOut returns the containers that each of a group's slots is to have. Of a list
// of counts, the largest goes to the host that has the most already, and so on.
func (d *differ) shareOut(containers []Group, slots []slot) [][]Group {
	shares, has := make([][]Group, len(slots)), make([]map[string]int, len(slots))
	for i, s := range slots {
		if shares[i] = containers; differsByHost(containers) {
			shares[i], has[i] = slices.Clone(containers), d.countContainers(s, containers)
		}
	}
	for at, container := range containers {
		if len(container.Counts) == 0 {
			continue
		}
		counts, order := slices.Sorted(slices.Values(container.Counts)), make([]int, len(slots))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return has[b][container.Label] - has[a][container.Label] })
		for rank, i := range order {
			if shares[i][at].Count, shares[i][at].Counts = 0, nil; rank < len(counts) {
				shares[i][at].Count = counts[len(counts)-1-rank]
			}
		}
	}
	return shares
}

func differsByHost(containers []Group) bool {
	return slices.ContainsFunc(containers, func(g Group) bool { return len(g.Counts) > 0 })
}

// countContainers counts, by group, the containers on a slot's machine.
func (d *differ) countContainers(host slot, containers []Group) map[string]int {
	if host.isEmpty() {
		return nil
	}
	id, counts, roomy := host.machine.Key.ID, map[string]int{}, slices.Clone(containers)
	for i, container := range containers {
		if counts[container.Label] = len(d.byLabel[id][container.Label]); len(container.Counts) > 0 {
			roomy[i].Count = slices.Max(container.Counts)
		}
	}
	for label, slots := range d.seatUnlabelled(id, roomy) {
		counts[label] = len(lists.Filter(slots, func(s slot) bool { return !s.isEmpty() }))
	}
	return counts
}

package declaration

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// Options say what may be done to the machines that exist.
type Options struct {
	// Adopt gives labels to machines that have none.
	Adopt map[domain.MachineID]string `json:"adopt,omitempty"`
	// AdoptByNumber gives a label such as "3" to machine 3, if both are free.
	AdoptByNumber bool `json:"adopt-by-number,omitempty"`
	Prune         bool `json:"prune,omitempty"`
	// Health holds the machines that are not Healthy. It is ignored below format 2.
	Health map[domain.MachineID]Health `json:"health,omitempty"`
	// KeepUserData leaves the machines' user data as it is, and does not compare it.
	KeepUserData bool `json:"keep-user-data,omitempty"`
}

// Fate is what becomes of a machine.
type Fate string

// The fates of labelled machines. Any other machine is left alone.
const (
	Kept    Fate = "kept"
	Added   Fate = "added"
	Adopted Fate = "adopted"
	Removed Fate = "removed"
	// Surplus is not declared, and not removed.
	Surplus Fate = "surplus"
)

// Entry is one labelled machine.
type Entry struct {
	ID    domain.MachineID `json:"id"`
	Label string           `json:"label"`
	Fate  Fate             `json:"fate"`
	// Note says how it differs from its declaration, or why it is not removed.
	Note string `json:"note,omitempty"`
	// RenamedFrom is the label that it had, if that changes.
	RenamedFrom string `json:"renamed-from,omitempty"`
	// Updated are the keys of its group that change in its record.
	Updated []Key `json:"updated,omitempty"`
	// Unlabelled means that Label only names its group.
	Unlabelled bool `json:"unlabelled,omitempty"`

	// slot is the entry of a list of placements that it has, or could have had.
	slot placement.Directive
}

// Addition is the part of a group that is missing, with its containers.
type Addition struct {
	// Host is "" unless the group is of containers.
	Host domain.MachineID
	Group
}

// Difference is what would make a model match a declaration.
type Difference struct {
	Existing  []Entry
	Additions []Addition
	// Rewritten are the records of the machines that are renamed or updated, in order.
	Rewritten []domain.Machine
	// Hints say how to keep machines that the declaration would replace with like ones. Only Preview gives them.
	Hints []string
}

// Diff compares a declaration with a model's machines, which are in order. It
// counts the Alive records, so a machine that has failed or is down keeps its place.
func Diff(declared Declaration, machines []domain.Machine, nodes Nodes, options Options) (Difference, error) {
	d := newDiffer(nodes, options, baseDriftAsAdded)
	err := d.run(declared, machines, options)
	return d.Difference, err
}

// Preview is Diff with hints, and with notes that also cover the machines that were added
// without a base. Diff's result is stored by every replica, so its notes cannot change.
func Preview(declared Declaration, machines []domain.Machine, nodes Nodes, options Options) (Difference, error) {
	d := newDiffer(nodes, options, baseDriftAsRunning)
	err := d.run(declared, machines, options)
	if err == nil {
		d.Hints = d.hints(machines)
	}
	return d.Difference, err
}

func newDiffer(nodes Nodes, options Options, baseDrift baseDrift) *differ {
	return &differ{
		prune: options.Prune, keepUserData: options.KeepUserData, health: options.Health, nodes: nodes, baseDrift: baseDrift,
		byLabel: map[domain.MachineID]map[string][]domain.Machine{}, unlabelled: map[domain.MachineID][]domain.Machine{},
		adopted: map[domain.MachineID]bool{}, declared: map[peers]bool{},
		renamed: map[domain.MachineID]string{}, rewrites: map[domain.MachineID]domain.Machine{},
	}
}

func (d *differ) run(declared Declaration, machines []domain.Machine, options Options) error {
	if _, err := checkGroups(declared.Machines, false); err != nil {
		return err
	}
	machines = lists.Filter(d.rename(declared.Machines, machines, options.Adopt), func(m domain.Machine) bool { return m.Life == domain.Alive })
	if err := d.adopt(declared, machines, options); err != nil {
		return err
	}
	for _, machine := range machines {
		if id := machine.Key.ID; machine.Label == "" && !d.adopted[id] && machine.Controller == nil {
			d.unlabelled[id.Host()] = append(d.unlabelled[id.Host()], machine)
		}
	}
	if err := d.compare("", declared.Machines); err != nil {
		return err
	}
	d.Rewritten = slices.SortedFunc(maps.Values(d.rewrites), func(a, b domain.Machine) int { return a.Key.Compare(b.Key) })
	for _, id := range slices.SortedFunc(maps.Keys(options.Adopt), domain.MachineID.Compare) {
		placed := func(e Entry) bool { return e.ID == id && (e.Fate == Kept || e.Fate == Adopted) }
		if !slices.ContainsFunc(d.Existing, placed) {
			return domain.Conflictf("cannot give label %q to machine %s: it is not declared there, or has its machines already", options.Adopt[id], id)
		}
	}
	return nil
}

type differ struct {
	Difference
	prune, keepUserData bool
	nodes               Nodes
	health              map[domain.MachineID]Health
	baseDrift           baseDrift
	// byLabel holds the labelled machines of each host, and under "" the hosts.
	byLabel map[domain.MachineID]map[string][]domain.Machine
	// unlabelled holds the other machines in the same way, without the controllers.
	unlabelled map[domain.MachineID][]domain.Machine
	adopted    map[domain.MachineID]bool
	declared   map[peers]bool
	// renamed holds the labels that machines had.
	renamed  map[domain.MachineID]string
	rewrites map[domain.MachineID]domain.Machine
}

func (d *differ) addUnderLabel(machine domain.Machine, label string) {
	host := machine.Key.ID.Host()
	if d.byLabel[host] == nil {
		d.byLabel[host] = map[string][]domain.Machine{}
	}
	d.adopted[machine.Key.ID], machine.Label = machine.Label == "", label
	d.byLabel[host][label] = append(d.byLabel[host][label], machine)
}

// adopt puts each machine under the label that it has or is to get.
func (d *differ) adopt(declared Declaration, machines []domain.Machine, options Options) error {
	byID := make(map[domain.MachineID]domain.Machine, len(machines))
	for _, machine := range machines {
		byID[machine.Key.ID] = machine
		if label := cmp.Or(machine.Label, options.Adopt[machine.Key.ID]); label != "" {
			d.addUnderLabel(machine, label)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(options.Adopt), domain.MachineID.Compare) {
		switch machine, found := byID[id]; {
		case !found:
			return domain.NotFoundf("cannot give label %q to machine %s: it does not exist, or is being removed", options.Adopt[id], id)
		case machine.Label != "" && machine.Label != options.Adopt[id]:
			return domain.Conflictf("cannot give label %q to machine %s: it has label %q", options.Adopt[id], id, machine.Label)
		}
	}
	for _, group := range declared.Machines {
		id := domain.MachineID(group.Label)
		machine, found := byID[id]
		if options.AdoptByNumber && !group.Unlabelled && found && machine.Label == "" && !d.adopted[id] && len(d.byLabel[""][group.Label]) < group.Count {
			d.addUnderLabel(machine, group.Label)
		}
	}
	return nil
}

// compare goes through the containers of a host, or if it is "", the hosts.
func (d *differ) compare(host domain.MachineID, groups []Group) error {
	present, unlabelled := d.byLabel[host], d.seatUnlabelled(host, groups)
	for _, group := range groups {
		slots, rest := unlabelled[group.Label], []domain.Machine(nil)
		if !group.Unlabelled {
			members := present[group.Label]
			delete(present, group.Label)
			d.declared[peers{host: host, label: group.Label}] = true
			slices.SortStableFunc(members, func(a, b domain.Machine) int { return cmp.Compare(d.removalPriority(a), d.removalPriority(b)) })
			slots, rest = d.seat(group, members)
		}
		containers := d.shareOut(group.Containers, slots)
		if err := cmp.Or(d.checkNamedOnce(group, slots), d.keep(group, slots, containers)); err != nil {
			return err
		}
		for _, machine := range rest {
			d.discard(machine, d.rivalry(group, machine))
		}
		if err := d.add(host, group, slots, containers); err != nil {
			return err
		}
	}
	d.discardAll(host)
	return nil
}

// keep records the machines that fill a group's slots. containers are by slot.
func (d *differ) keep(group Group, slots []slot, containers [][]Group) error {
	settings, zones := group.Settings(), map[string]domain.MachineID{}
	for i, s := range slots {
		if s.isEmpty() {
			continue
		}
		id := s.machine.Key.ID
		machine, updated := d.update(group, settings, s.machine)
		if len(updated) > 0 {
			d.rewrites[id] = machine
		}
		entry := Entry{ID: id, Label: group.Label, Fate: Kept, RenamedFrom: d.renamed[id], Updated: updated, Unlabelled: group.Unlabelled, slot: s.want}
		entry.Note = strings.Join(append(d.drift(group, machine), d.settingsDrift(group, machine, zones)...), "; ")
		if d.adopted[id] {
			entry.Fate = Adopted
		}
		d.Existing = append(d.Existing, entry)
		if err := d.compare(id, containers[i]); err != nil {
			return err
		}
	}
	return nil
}

// add records an addition for each run of like slots that are empty.
func (d *differ) add(host domain.MachineID, group Group, slots []slot, containers [][]Group) error {
	first := len(d.Additions)
	for i, s := range slots {
		missing := Addition{Host: host, Group: group}
		missing.Count, missing.Placement, missing.Placements, missing.Containers = 1, cmp.Or(s.want, group.Placement), nil, containers[i]
		switch last := len(d.Additions) - 1; {
		case !s.isEmpty():
		case s.want.Kind == placement.SSH && group.Unlabelled:
			return domain.Conflictf(`%q lists %s, which is not in the model; enrol it with "muster add-machine %[2]s", and apply again`, group.Label, s.want)
		case s.want.Kind == placement.SSH:
			return domain.Conflictf(`%q lists %s, and no machine with that label is that host; enrol it with "muster add-machine %[2]s" if need be, `+
				`label it with "muster set-label %[3]s", and apply again`, group.Label, s.want, group.Label)
		case last >= first && d.Additions[last].Placement == missing.Placement && !differsByHost(group.Containers):
			d.Additions[last].Count++
		default:
			d.Additions = append(d.Additions, missing)
		}
	}
	return nil
}

// discardAll discards the labelled machines of a host that no group has taken.
func (d *differ) discardAll(host domain.MachineID) {
	present := d.byLabel[host]
	for _, label := range slices.Sorted(maps.Keys(present)) {
		for _, machine := range present[label] {
			d.discard(machine, placement.Directive{})
		}
	}
}

// removalPriority is highest for the machines that are removed first. Among
// equals, the newest is removed.
func (d *differ) removalPriority(machine domain.Machine) int {
	switch health := d.health[machine.Key.ID]; {
	case d.adopted[machine.Key.ID]:
		// A mapping must never push out a machine that has the label.
		return 7
	case machine.LabelledByHand:
		// Nor must set-label.
		return 6
	case machine.Controller != nil:
		return 0
	// A machine that has never started holds nothing, so it goes before any that has.
	case !machine.EverStarted() && health == Unhealthy:
		return 5
	case !machine.EverStarted():
		return 4
	case health == Unhealthy:
		return 3
	case health == Undecided:
		return 2
	default:
		return 1
	}
}

func (d *differ) discard(machine domain.Machine, slot placement.Directive) {
	entry := Entry{ID: machine.Key.ID, Label: machine.Label, Fate: Surplus, RenamedFrom: d.renamed[machine.Key.ID], slot: slot}
	switch {
	case machine.Controller != nil:
		entry.Note = "it is a controller, which only remove-machine removes"
	case machine.LabelledByHand:
		entry.Note = handLabelNote
	case d.prune:
		entry.Fate = Removed
	}
	d.Existing = append(d.Existing, entry)
	d.discardAll(entry.ID)
}

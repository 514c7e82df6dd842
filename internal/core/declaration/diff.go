package declaration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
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
}

// Diff compares a declaration with a model's machines, which are in order. It
// counts the Alive records, so a machine that has failed or is down keeps its place.
func Diff(declared Declaration, machines []domain.Machine, options Options) (Difference, error) {
	return diff(declared, machines, options, baseDriftAsAdded)
}

// Preview is Diff with notes that also cover the machines that were added without
// a base. Diff's result is stored by every replica, so its notes cannot change.
func Preview(declared Declaration, machines []domain.Machine, options Options) (Difference, error) {
	return diff(declared, machines, options, baseDriftAsRunning)
}

func diff(declared Declaration, machines []domain.Machine, options Options, baseDrift baseDrift) (Difference, error) {
	if _, err := checkGroups(declared.Machines, false); err != nil {
		return Difference{}, err
	}
	d := differ{
		prune: options.Prune, health: options.Health, baseDrift: baseDrift,
		byLabel: map[domain.MachineID]map[string][]domain.Machine{}, adopted: map[domain.MachineID]bool{},
	}
	machines = lists.Filter(machines, func(m domain.Machine) bool { return m.Life == domain.Alive })
	if err := d.adopt(declared, machines, options); err != nil {
		return Difference{}, err
	}
	d.compare("", declared.Machines)
	for _, id := range slices.SortedFunc(maps.Keys(options.Adopt), domain.MachineID.Compare) {
		placed := func(e Entry) bool { return e.ID == id && (e.Fate == Kept || e.Fate == Adopted) }
		if !slices.ContainsFunc(d.Existing, placed) {
			return Difference{}, domain.Conflictf("cannot give label %q to machine %s: it is not declared there, or has its machines already", options.Adopt[id], id)
		}
	}
	return d.Difference, nil
}

type differ struct {
	Difference
	prune     bool
	health    map[domain.MachineID]Health
	baseDrift baseDrift
	// byLabel holds the labelled machines of each host, and under "" the hosts.
	byLabel map[domain.MachineID]map[string][]domain.Machine
	adopted map[domain.MachineID]bool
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
		if options.AdoptByNumber && found && machine.Label == "" && !d.adopted[id] && len(d.byLabel[""][group.Label]) < group.Count {
			d.addUnderLabel(machine, group.Label)
		}
	}
	return nil
}

// compare goes through the containers of a host, or if it is "", the hosts.
func (d *differ) compare(host domain.MachineID, groups []Group) {
	present := d.byLabel[host]
	for _, group := range groups {
		members := present[group.Label]
		delete(present, group.Label)
		slices.SortStableFunc(members, func(a, b domain.Machine) int { return cmp.Compare(d.removalPriority(a), d.removalPriority(b)) })
		for i, machine := range members {
			if i >= group.Count {
				d.discard(machine)
				continue
			}
			entry := Entry{ID: machine.Key.ID, Label: group.Label, Fate: Kept, Note: d.drift(group, machine)}
			if d.adopted[entry.ID] {
				entry.Fate = Adopted
			}
			d.Existing = append(d.Existing, entry)
			d.compare(entry.ID, group.Containers)
		}
		if group.Count -= len(members); group.Count > 0 {
			d.Additions = append(d.Additions, Addition{Host: host, Group: group})
		}
	}
	for _, label := range slices.Sorted(maps.Keys(present)) {
		for _, machine := range present[label] {
			d.discard(machine)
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

func (d *differ) discard(machine domain.Machine) {
	entry := Entry{ID: machine.Key.ID, Label: machine.Label, Fate: Surplus}
	switch {
	case machine.Controller != nil:
		entry.Note = "it is a controller, which only remove-machine removes"
	case machine.LabelledByHand:
		entry.Note = handLabelNote
	case d.prune:
		entry.Fate = Removed
	}
	d.Existing = append(d.Existing, entry)
	d.compare(entry.ID, nil)
}

// drift says how a machine differs from what its group now asks of a new one.
func (d *differ) drift(group Group, machine domain.Machine) string {
	var wanted []string
	if base := d.baseDrift(group.Base, machine); base != "" {
		wanted = append(wanted, base)
	}
	if !group.Constraints.Over(machine.Constraints).Equal(machine.Constraints) {
		wanted = append(wanted, "constraints "+group.Constraints.String())
	}
	if group.Placement.Kind != placement.None && group.Placement != machine.Placement {
		wanted = append(wanted, "placement "+group.Placement.String())
	}
	if len(wanted) == 0 {
		return ""
	}
	return fmt.Sprintf("it was not added with %s, and is left as it is", strings.Join(wanted, " or "))
}

// baseDrift describes the wanted base if the machine lacks it, and is otherwise "".
type baseDrift func(wanted plugins.Base, machine domain.Machine) string

var noBase plugins.Base

func baseDriftAsAdded(wanted plugins.Base, machine domain.Machine) string {
	if wanted == noBase || machine.Base == noBase || wanted == machine.Base {
		return ""
	}
	return "base " + constraints.FormatBase(wanted)
}

func baseDriftAsRunning(wanted plugins.Base, machine domain.Machine) string {
	switch {
	case wanted == noBase || machine.Base != noBase:
		return baseDriftAsAdded(wanted, machine)
	case !machine.Started() || machine.Agent.Base == noBase:
		return fmt.Sprintf("base %s (it has the cloud's default)", constraints.FormatBase(wanted))
	case machine.Agent.Base != wanted:
		return fmt.Sprintf("base %s (it runs %s)", constraints.FormatBase(wanted), constraints.FormatBase(machine.Agent.Base))
	default:
		return ""
	}
}

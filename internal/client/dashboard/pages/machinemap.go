package pages

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// mostLabelled is the most machines that the map writes the names of.
	mostLabelled = 60
	// The zones share mostCells, but each has at least fewestCells.
	mostCells, fewestCells = 1500, 30

	noZone = "No zone"
)

func machineBadge(m *musterv1.Machine) badge {
	return badge{healthTones[describe.MachineHealth(m)], describe.MachineState(m)}
}

func hostOf(m *musterv1.Machine) string { return cmp.Or(describe.Node(m), m.GetHostname()) }

func addressOf(m *musterv1.Machine) string { return cmp.Or(m.GetAddresses()...) }

// zonesOf returns each machine's zone. A container is in its host's.
func zonesOf(machines []*musterv1.Machine) map[string]string {
	zones := make(map[string]string, len(machines))
	for _, m := range machines {
		zones[m.GetId()] = cmp.Or(m.GetInstance().GetZone(), zones[string(domain.MachineID(m.GetId()).Host())])
	}
	return zones
}

type zoneGroup struct {
	name     string
	machines []*musterv1.Machine
}

// byZone returns the zones by name, and then the machines that have none.
func byZone(machines []*musterv1.Machine, zones map[string]string) (groups []zoneGroup) {
	members := map[string][]*musterv1.Machine{}
	for _, m := range machines {
		members[zones[m.GetId()]] = append(members[zones[m.GetId()]], m)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name != "" {
			groups = append(groups, zoneGroup{name, members[name]})
		}
	}
	if homeless := members[""]; homeless != nil {
		groups = append(groups, zoneGroup{noZone, homeless})
	}
	return groups
}

type machineMap struct {
	Labelled bool
	Zones    []mapZone
}

type mapZone struct {
	Name  string
	Count int
	Cells []mapCell
	// Rest counts the machines that have no cell.
	Rest []share
}

type mapCell struct {
	link
	Host  string
	State badge
}

func drawMap(m Model, machines []*musterv1.Machine, zones map[string]string) machineMap {
	groups := byZone(machines, zones)
	room := max(mostCells/max(len(groups), 1), fewestCells)
	return machineMap{Labelled: len(machines) <= mostLabelled, Zones: lists.Map(groups, func(group zoneGroup) mapZone {
		zone, drawn := mapZone{Name: group.name, Count: len(group.machines)}, group.machines
		if len(drawn) > room {
			var rest []*musterv1.Machine
			drawn, rest = inProportion(drawn, room)
			zone.Rest = tally(rest, machineBadge)
		}
		zone.Cells = lists.Map(drawn, func(machine *musterv1.Machine) mapCell {
			return mapCell{link: m.machine(machine.GetId()), Host: hostOf(machine), State: machineBadge(machine)}
		})
		return zone
	})}
}

// inProportion chooses the machines to draw, the worst first, so that a zone looks as well as it is.
// But a few that are unwell are all drawn, however small their share.
func inProportion(machines []*musterv1.Machine, room int) (drawn, rest []*musterv1.Machine) {
	for _, health := range []describe.Health{describe.Failing, describe.Unsettled, describe.Well} {
		group := lists.Filter(machines, func(m *musterv1.Machine) bool { return describe.MachineHealth(m) == health })
		share := (room*len(group) + len(machines) - 1) / len(machines)
		cells := min(max(share, fewestCells), len(group), room-len(drawn))
		drawn, rest = append(drawn, group[:cells]...), append(rest, group[cells:]...)
	}
	return drawn, rest
}

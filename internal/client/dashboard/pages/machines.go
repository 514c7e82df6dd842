package pages

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/statusfilter"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
)

// The parameters of the table of machines.
const (
	searchParameter = "search"
	selectParameter = "select"
	stateParameter  = "state"
	// sortParameter is a column's name, with a minus in front for the reverse order.
	sortParameter = "sort"
)

type machines struct {
	Total                       int
	Buttons                     []button
	Search, Select, State, Sort string
	// SelectError says what is wrong with the selectors.
	SelectError string
	States      []share
	Map         machineMap
	Columns     []heading
	Rows        []machineRow
	Pager       pager
	// AddCommand is for a model with no machine.
	AddCommand []phrase
}

// heading is a column that the table can be sorted by.
type heading struct {
	link
	// Order is as aria-sort takes it.
	Order string
}

type machineRow struct {
	ID                                  link
	State                               badge
	Host, Address, Zone, Label, Message string
	Controller                          bool
	Units                               []link
	MoreUnits                           int
}

// listed is a machine, with what the table says of it that its record does not.
type listed struct {
	*musterv1.Machine
	zone  string
	units []string
}

type column struct {
	name    string
	compare func(a, b listed) int
}

func byText(text func(listed) string) func(a, b listed) int {
	return func(a, b listed) int { return cmp.Compare(text(a), text(b)) }
}

// columns are in the table's order. Machines that compare equal stay in the order of their numbers.
var columns = []column{
	{"Machine", func(listed, listed) int { return 0 }},
	{"State", func(a, b listed) int {
		return cmp.Or(cmp.Compare(describe.MachineHealth(a.Machine), describe.MachineHealth(b.Machine)),
			cmp.Compare(describe.MachineState(a.Machine), describe.MachineState(b.Machine)))
	}},
	{"Host", byText(func(m listed) string { return hostOf(m.Machine) })},
	{"Address", func(a, b listed) int {
		first, _ := netip.ParseAddr(addressOf(a.Machine))
		second, _ := netip.ParseAddr(addressOf(b.Machine))
		return first.Compare(second)
	}},
	{"Zone", byText(func(m listed) string { return m.zone })},
	{"Label", byText(listed.GetLabel)},
	{"Units", byText(func(m listed) string { return cmp.Or(m.units...) })},
	{"Message", byText(func(m listed) string { return describe.MachineCause(m.Machine) })},
}

// defaultSort has what needs attention first, as status does.
const defaultSort = "state"

func machinesPage(v *view, m Model) Page {
	status, instead := v.status(m)
	if instead != nil {
		return *instead
	}
	content := machines{
		Total: len(status.GetMachines()), Buttons: m.offer(m.opens("Add machines", actions.AddMachine, nil)),
		Search: v.parameter(searchParameter), Select: v.parameter(selectParameter), State: v.parameter(stateParameter), Sort: v.parameter(sortParameter),
		AddCommand: v.phrases(`"muster add-machine -m ` + m.Name + `"`),
	}
	selected, err := selectMachines(status, content.Select)
	if err != nil {
		content.SelectError = command.Message(err)
	}
	zones, units := zonesOf(status.GetMachines()), unitsByMachine(status)
	shown := lists.Map(selected, func(machine *musterv1.Machine) listed {
		return listed{machine, zones[machine.GetId()], units[machine.GetId()]}
	})
	shown = search(shown, content.Search)

	content.States = tally(shown, func(machine listed) badge { return machineBadge(machine.Machine) })
	for i, state := range content.States {
		key := stateKey(state.badge)
		content.States[i].Current, content.States[i].URL = key == content.State, v.with(stateParameter, when(key != content.State, key))
	}
	if content.State != "" {
		shown = lists.Filter(shown, func(machine listed) bool { return stateKey(machineBadge(machine.Machine)) == content.State })
	}
	content.Map = drawMap(m, lists.Map(shown, func(machine listed) *musterv1.Machine { return machine.Machine }), zones)
	content.Columns = v.sortMachines(shown, cmp.Or(content.Sort, defaultSort))
	shown, content.Pager = paged(v, shown)
	content.Rows = lists.Map(shown, m.machineRow)
	return Page{template: "machines", Title: "Machines", Content: content}
}

// stateKey tells a started machine that is busy from one that is not.
func stateKey(state badge) string { return state.Text + "." + string(state.Tone) }

func selectMachines(status *musterv1.StatusResponse, text string) ([]*musterv1.Machine, error) {
	selectors, err := statusfilter.Parse(strings.Fields(text))
	if err != nil {
		return nil, err
	}
	return selectors.Machines(status), selectors.CheckNames(status)
}

func unitsByMachine(status *musterv1.StatusResponse) map[string][]string {
	units := map[string][]string{}
	for _, unit := range describe.Units(status.GetApplications()) {
		units[unit.GetMachine()] = append(units[unit.GetMachine()], unit.GetName())
	}
	return units
}

// search returns the machines that have each of some words, in any case, anywhere in what is known of them.
func search(all []listed, text string) []listed {
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 0 {
		return all
	}
	return lists.Filter(all, func(m listed) bool {
		instance := m.GetInstance()
		all := strings.ToLower(strings.Join(slices.Concat(m.GetAddresses(), instance.GetTags(), m.units, []string{
			m.GetId(), describe.MachineState(m.Machine), describe.MachineCause(m.Machine), m.GetHostname(), m.GetLabel(), m.GetBase(),
			instance.GetDisplayName(), instance.GetId(), m.zone, when(m.GetController() != nil, "controller"),
		}), " "))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
	})
}

// sortMachines sorts in place, and returns the headings that say how.
func (v *view) sortMachines(shown []listed, order string) []heading {
	by, reversed := strings.CutPrefix(order, "-")
	return lists.Map(columns, func(c column) heading {
		key := strings.ToLower(c.name)
		if key != by {
			return heading{link: link{Text: c.name, URL: v.with(sortParameter, key)}, Order: "none"}
		}
		slices.SortStableFunc(shown, c.compare)
		if reversed {
			slices.Reverse(shown)
			return heading{link: link{Text: c.name, URL: v.with(sortParameter, key)}, Order: "descending"}
		}
		return heading{link: link{Text: c.name, URL: v.with(sortParameter, "-"+key)}, Order: "ascending"}
	})
}

func (m Model) machineRow(machine listed) machineRow {
	const mostUnits = 3
	named := machine.units[:min(len(machine.units), mostUnits)]
	return machineRow{
		ID: m.machine(machine.GetId()), State: machineBadge(machine.Machine), Host: hostOf(machine.Machine), Address: addressOf(machine.Machine),
		Zone: machine.zone, Label: machine.GetLabel(), Message: describe.MachineCause(machine.Machine), Controller: machine.GetController() != nil,
		Units: lists.Map(named, m.unit), MoreUnits: len(machine.units) - len(named),
	}
}

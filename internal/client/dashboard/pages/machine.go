package pages

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

// subject is the page of a machine or a unit.
type subject struct {
	Title, Subtitle string
	State           badge
	Message         string
	// Output is the last lines of a hook that has failed.
	Output  string
	Buttons []button
	Tabs    []link

	// One of these is set.
	Summary *summary
	Log     *logView
	Workers *workersView
}

type summary struct {
	Cards      []card
	Interfaces []*musterv1.NetworkInterface
	UnitsTitle string
	Units      []unitRow
	Containers []mapCell
	Timeline   timeline
}

// card is a titled list of facts.
type card struct {
	Title string
	Facts []fact
	// Empty is said if there is no fact.
	Empty string
}

const viewParameter = "view"

// show gives a subject its tabs, and fills in the one that the URL names. entity is its name in logs.
func (v *view) show(s *subject, m Model, entity string, machine *musterv1.Machine, summarise func() summary) {
	chosen := v.parameter(viewParameter)
	switch {
	case chosen == "log":
		s.Log = new(v.log(m, entity))
	case chosen == "workers" && m.MayWrite:
		s.Workers = new(v.workers(m, machine))
	default:
		chosen, s.Summary = "", new(summarise())
	}
	s.Tabs = []link{{"Summary", v.URL.EscapedPath(), chosen == ""}, {"Log", v.URL.EscapedPath() + "?view=log", chosen == "log"}}
	if m.MayWrite {
		// An engine report is for a model's writers.
		s.Tabs = append(s.Tabs, link{"Workers", v.URL.EscapedPath() + "?view=workers", chosen == "workers"})
	}
}

func machinePage(v *view, m Model) Page {
	status, instead := v.status(m)
	if instead != nil {
		return *instead
	}
	id := v.PathValue("machine")
	machine := live.FindMachine(status, domain.MachineID(id))
	if machine == nil {
		return notFound(fmt.Sprintf("There is no machine %.64s in this model", id), "It may have been removed. The audit log says by whom.")
	}
	alive, started := describe.Life(machine.GetLife()) == "", machine.GetAgent().GetState() != musterv1.AgentState_AGENT_STATE_PENDING
	content := subject{
		Title: "Machine " + id, Subtitle: joined(hostOf(machine), machine.GetLabel()), State: machineBadge(machine), Message: describe.MachineCause(machine),
		Buttons: m.offer(
			m.sends(when(alive && !started && machine.GetFailure() != nil, "Retry"), actions.Retry, target(id)),
			m.sends(when(alive && started, "Reboot"), actions.Reboot, target(id)),
			m.sends(when(!machine.GetLocked(), "Remove"), actions.RemoveMachine, target(id)),
		),
	}
	v.show(&content, m, id, machine, func() summary { return v.summariseMachine(m, status, machine) })
	return Page{template: "subject", Title: content.Title, Content: content}
}

func (v *view) summariseMachine(m Model, status *musterv1.StatusResponse, machine *musterv1.Machine) summary {
	id, agent, instance := domain.MachineID(machine.GetId()), machine.GetAgent(), machine.GetInstance()
	const noInstance = "There is none until the machine has an instance."
	result := summary{
		Cards: []card{
			{Title: "Machine", Facts: known(
				fact{Name: "Agent", Value: joined(describe.Agent(machine), when(agent.GetSince() != nil, "since "+v.time(agent.GetSince())))},
				fact{Name: "Version", Value: agent.GetVersion()},
				fact{Name: "Instance", Value: joined(instance.GetId(), describe.Instance(machine), when(instance.GetPoweredOff(), "powered off"))},
				fact{Name: "Host", Value: string(id.Host()), URL: m.machine(string(id.Host())).URL},
				fact{Name: "Controller", Value: joined(describe.Vote(machine), when(machine.GetController().GetLeader(), "leader")), URL: "/controllers"},
				fact{Name: "Base", Value: machine.GetBase()},
				fact{Name: "Constraints", Value: machine.GetConstraints()},
				fact{Name: "Placement", Value: machine.GetPlacement()},
				fact{Name: "Adopted", Value: when(machine.GetAdopted(), "yes")},
				fact{Name: "Locked", Value: when(machine.GetLocked(), "yes, so it cannot be removed or wiped")},
			)},
			{Title: "Hardware", Facts: hardwareFacts(instance), Empty: noInstance},
			{Title: "Addresses", Empty: noInstance, Facts: known(
				fact{Name: "Hostname", Value: machine.GetHostname()},
				fact{Name: "IP", Value: strings.Join(machine.GetAddresses(), "\n")},
			)},
		},
		Interfaces: machine.GetInterfaces(),
		UnitsTitle: "Units",
		Units:      v.unitRows(m, lists.Filter(describe.Units(status.GetApplications()), func(unit *musterv1.Unit) bool { return unit.GetMachine() == string(id) })),
		Timeline:   v.machineTimeline(m, machine),
	}
	for _, other := range status.GetMachines() {
		if domain.MachineID(other.GetId()).Host() == id {
			result.Containers = append(result.Containers, mapCell{link: m.machine(other.GetId()), Host: hostOf(other), State: machineBadge(other)})
		}
	}
	return result
}

var hardwareNames = map[string]string{
	"arch": "Architecture", "cores": "Cores", "mem": "Memory", "root-disk": "Root disk", "availability-zone": "Zone", "tags": "Tags", "virt-type": "Type",
}

// hardwareFacts reads text such as "arch=amd64 cores=4". A value may have spaces.
func hardwareFacts(instance *musterv1.InstanceStatus) (facts []fact) {
	for word := range strings.FieldsSeq(instance.GetHardware()) {
		key, value, isPair := strings.Cut(word, "=")
		switch name, named := hardwareNames[key]; {
		case !isPair && len(facts) > 0:
			facts[len(facts)-1].Value += " " + word
		case key == "mem" || key == "root-disk":
			facts = append(facts, fact{Name: name, Value: inGibibytes(value)})
		case named:
			facts = append(facts, fact{Name: name, Value: value})
		default:
			facts = append(facts, fact{Name: key, Value: value})
		}
	}
	return facts
}

// inGibibytes rewrites a size such as "8192M", and leaves any other text alone.
func inGibibytes(size string) string {
	mebibytes, err := strconv.ParseFloat(strings.TrimSuffix(size, "M"), 64)
	if err != nil {
		return size
	}
	return strings.TrimSuffix(strconv.FormatFloat(mebibytes/1024, 'f', 1, 64), ".0") + " GiB"
}

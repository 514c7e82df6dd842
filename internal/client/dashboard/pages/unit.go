package pages

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

type unitRow struct {
	Name, Machine                  link
	Leader                         bool
	State                          badge
	Agent, Address, Ports, Message string
}

func unitBadge(unit *musterv1.Unit) badge {
	return badge{healthTones[describe.UnitHealth(unit)], describe.UnitState(unit)}
}

func (v *view) unitRows(m Model, units []*musterv1.Unit) []unitRow {
	return lists.Map(units, func(unit *musterv1.Unit) unitRow {
		return unitRow{
			Name: m.unit(unit.GetName()), Machine: m.machine(unit.GetMachine()), Leader: unit.GetLeader(), State: unitBadge(unit),
			Agent: describe.UnitAgent(unit.GetAgent()), Address: unit.GetAddress(), Ports: describe.Ports(unit.GetOpenPorts()),
			Message: describe.UnitMessage(unit, v.Now),
		}
	})
}

func unitPage(v *view, m Model) Page {
	status, instead := v.status(m)
	if instead != nil {
		return *instead
	}
	name := v.PathValue("unit")
	unit, found := lists.Find(describe.Units(status.GetApplications()), func(unit *musterv1.Unit) bool { return unit.GetName() == name })
	if !found {
		return notFound(fmt.Sprintf("There is no unit %.64s in this model", name), "It may have been removed. The audit log says by whom.")
	}
	application, failure := string(domain.UnitName(name).Application()), unit.GetFailure()
	machine := live.FindMachine(status, domain.MachineID(unit.GetMachine()))
	content := subject{
		Title: "Unit " + name, Subtitle: joined(when(unit.GetLeader(), "leader"), hostOf(machine)), State: unitBadge(unit),
		Message: describe.UnitMessage(unit, v.Now), Output: strings.Join(failure.GetOutput(), "\n"),
		Buttons: m.offer(
			m.sends(when(failure != nil, "Retry the hook"), actions.Resolve, target(name)),
			m.sends(when(failure != nil, "Skip the hook"), actions.Resolve, target(name, "no-retry")),
			m.opens("Run an action", actions.RunAction, url.Values{applicationField: {application}, actions.TargetField: {name}}),
			m.sends(when(unit.GetPrincipal() == "", "Remove"), actions.RemoveUnit, target(name)),
		),
	}
	v.show(&content, m, name, machine, func() summary {
		return summary{
			Cards: []card{
				{Title: "Unit", Facts: known(
					fact{Name: "Application", Value: application, URL: m.application(application).URL},
					fact{Name: "Machine", Value: unit.GetMachine(), URL: m.machine(unit.GetMachine()).URL},
					fact{Name: "Principal", Value: unit.GetPrincipal(), URL: m.unit(unit.GetPrincipal()).URL},
					fact{Name: "Workload", Value: joined(describe.Workload(unit.GetWorkload()), unit.GetWorkloadVersion())},
					fact{Name: "Agent", Value: joined(describe.UnitAgent(unit.GetAgent()), unit.GetAgent().GetVersion())},
					fact{Name: "Failure", Value: joined(failureReason(failure), when(failure.GetTries() > 1, count(failure.GetTries(), "time")+" in a row"))},
					fact{Name: "Next try", Value: v.time(failure.GetNextTry())},
					fact{Name: "Upgrading from", Value: unit.GetUpgradingFrom()},
					fact{Name: "Storage", Value: strings.Join(unit.GetStorage(), ", ")},
				)},
				{Title: "Hardware", Facts: hardwareFacts(machine.GetInstance()), Empty: "There is none until its machine has an instance."},
				{Title: "Addresses", Empty: "There is none until its machine has an instance.", Facts: known(
					fact{Name: "Hostname", Value: machine.GetHostname()},
					fact{Name: "IP", Value: unit.GetAddress()},
					fact{Name: "Open ports", Value: describe.Ports(unit.GetOpenPorts())},
				)},
			},
			UnitsTitle: "Subordinates",
			Units:      v.unitRows(m, describe.Subordinates(status.GetApplications())[name]),
			Timeline:   v.unitTimeline(m, domain.UnitName(name)),
		}
	})
	return Page{template: "subject", Title: content.Title, Content: content}
}

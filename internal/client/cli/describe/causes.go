package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/alike"
	"github.com/muster-ha/muster/internal/base/lists"
)

// This file decides which machines and units are alike, so that they can be shown as one.

// Units returns the units of all the applications, in order.
func Units(applications []*musterv1.Application) (units []*musterv1.Unit) {
	for _, application := range applications {
		units = append(units, application.GetUnits()...)
	}
	return units
}

func machineNames(m *musterv1.Machine) []string {
	host, _, _ := strings.Cut(m.GetId(), "/")
	return []string{m.GetId(), host, Node(m), m.GetHostname()}
}

// MachineLikeness is the same for machines that may share a row. A controller shares with none.
func MachineLikeness(m *musterv1.Machine) string {
	if m.GetController() != nil {
		return m.GetId()
	}
	return fmt.Sprintln(Agent(m), m.GetLabel(), m.GetBase(), strings.Contains(m.GetId(), "/"), alike.Gist(BriefMessage(m), machineNames(m)...))
}

// UnitLikeness returns a function that is the same for those of a model's units that may share a row.
func UnitLikeness(status *musterv1.StatusResponse) func(*musterv1.Unit) string {
	machines := ByID(status.GetMachines())
	return func(unit *musterv1.Unit) string {
		application, _, _ := strings.Cut(unit.GetName(), "/")
		own := append(machineNames(machines[unit.GetMachine()]), unit.GetName())
		message := UnitMessage(unit, status.GetTimestamp().AsTime())
		return fmt.Sprintln(application, Workload(unit.GetWorkload()), UnitAgent(unit.GetAgent()), alike.Gist(message, own...))
	}
}

// SharedMessage returns the message that all of a group have, or else the first one's, saying whose it is.
func SharedMessage[T any](group []T, firstName string, message func(T) string) string {
	first := message(group[0])
	if slices.ContainsFunc(group, func(member T) bool { return message(member) != first }) {
		return "such as " + firstName + ": " + first
	}
	return first
}

// Cause is some machines, or some units, that are not well for one reason.
type Cause struct {
	Health Health
	// Noun is "machine" or "unit".
	Noun  string
	Names []string
	// State and Message are as status has them.
	State, Message string
}

// Subject returns text such as "machine 3" or "4 units (web/0-3)".
func (c Cause) Subject() string {
	if len(c.Names) == 1 {
		return c.Noun + " " + c.Names[0]
	}
	return fmt.Sprintf("%d %ss (%s)", len(c.Names), c.Noun, alike.List(c.Names))
}

// MachineCauses returns why a model's machines are not well, the worst first.
func MachineCauses(status *musterv1.StatusResponse) []Cause {
	return causes(status.GetMachines(), "machine", MachineHealth, MachineLikeness, (*musterv1.Machine).GetId, MachineState, MachineCause)
}

// UnitCauses returns why a model's units are not well, the worst first.
func UnitCauses(status *musterv1.StatusResponse) []Cause {
	message := func(unit *musterv1.Unit) string { return UnitMessage(unit, status.GetTimestamp().AsTime()) }
	return causes(Units(status.GetApplications()), "unit", UnitHealth, UnitLikeness(status), (*musterv1.Unit).GetName, UnitState, message)
}

func causes[T any](items []T, noun string, healthOf func(T) Health, likeness, name, state, message func(T) string) []Cause {
	unwell := WorstFirst(lists.Filter(items, func(item T) bool { return healthOf(item) != Well }), healthOf)
	return lists.Map(alike.Group(unwell, 1, likeness), func(group []T) Cause {
		return Cause{
			Health: healthOf(group[0]), Noun: noun, Names: lists.Map(group, name), State: state(group[0]),
			Message: SharedMessage(group, noun+" "+name(group[0]), message),
		}
	})
}

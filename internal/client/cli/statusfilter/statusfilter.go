// Package statusfilter narrows a model's status by the selectors that "muster status" takes.
package statusfilter

import (
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/selector"
)

const controllerWord = string(domain.ControllerApplication)

// Selectors are patterns, of which a machine or a unit must match one. None selects all.
type Selectors []string

// Parse refuses a malformed pattern.
func Parse(args []string) (Selectors, error) {
	for _, pattern := range args {
		if _, err := selector.ParsePattern(pattern); err != nil {
			return nil, command.Usage(err)
		}
	}
	return args, nil
}

// IDs returns the selectors if the controller can apply them itself, and otherwise nil.
func (s Selectors) IDs() []string {
	if slices.ContainsFunc(s, func(pattern string) bool { return !command.IsMachineID(pattern) }) {
		return nil
	}
	return s
}

// Machines returns the machines that Apply would leave, and does not change the status.
func (s Selectors) Machines(status *musterv1.StatusResponse) []*musterv1.Machine {
	narrowed := &musterv1.StatusResponse{Model: status.GetModel(), Machines: status.GetMachines()}
	for _, application := range status.GetApplications() {
		narrowed.Applications = append(narrowed.Applications, &musterv1.Application{Name: application.GetName(), Units: application.GetUnits()})
	}
	s.Apply(narrowed)
	return narrowed.GetMachines()
}

// Apply leaves in a status what is selected: each machine that matches, with its containers and
// their units, and each unit that matches or whose application does, with its machine and that one's host.
func (s Selectors) Apply(status *musterv1.StatusResponse) {
	if len(s) == 0 {
		return
	}
	matched, needed := map[domain.MachineID]bool{}, map[domain.MachineID]bool{}
	known, match := command.Selectable(status).Machines, newMatcher(s...)
	// Each host comes before its containers.
	for i, m := range status.GetMachines() {
		id := domain.MachineID(m.GetId())
		matched[id] = matched[id.Host()] || match.matchMachine(m, known[i])
	}
	chosen := match.chooseUnits(status.GetApplications())
	status.Applications = lists.Filter(status.GetApplications(), func(application *musterv1.Application) bool {
		whole := match.matchApplication(application.GetName())
		application.Units = lists.Filter(application.GetUnits(), func(unit *musterv1.Unit) bool {
			machine := domain.MachineID(unit.GetMachine())
			if chosen[unit.GetName()] {
				needed[machine], needed[machine.Host()] = true, true
				return true
			}
			return matched[machine]
		})
		return whole || len(application.GetUnits()) > 0
	})
	status.Machines = lists.Filter(status.GetMachines(), func(m *musterv1.Machine) bool {
		return matched[domain.MachineID(m.GetId())] || needed[domain.MachineID(m.GetId())]
	})
}

// CheckNames is the error for a name that nothing in a whole status has, which is probably a mistake.
// An id, a unit, a state or a pattern asks whether there is any such thing, and none is an answer.
func (s Selectors) CheckNames(status *musterv1.StatusResponse) error {
	if len(s) == 0 {
		return nil
	}
	model := command.Selectable(status)
	for _, text := range s {
		name, err := selector.Parse(text)
		if err != nil || command.IsMachineID(text) || describe.IsState(text) || text == controllerWord || strings.Contains(text, "[") {
			continue
		}
		one := newMatcher(text)
		found := slices.ContainsFunc(status.GetApplications(), func(a *musterv1.Application) bool { return one.matchApplication(a.GetName()) })
		for i, m := range status.GetMachines() {
			found = found || one.matchMachine(m, model.Machines[i])
		}
		if !found {
			return model.NoMatch(name)
		}
	}
	return nil
}

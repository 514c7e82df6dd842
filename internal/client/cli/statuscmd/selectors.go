package statuscmd

import (
	"path"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// selectors are patterns, of which a machine or a unit must match one. None selects all.
type selectors []string

func parseSelectors(args []string) (selectors, error) {
	for _, pattern := range args {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return nil, command.Usagef(`bad selector %q: want a machine id, a name or a state, which may contain * and ?`, pattern)
		}
	}
	return args, nil
}

// ids returns the selectors if the controller can apply them itself, and otherwise nil.
func (s selectors) ids() []string {
	if command.MachineIDs(nil, s) != nil {
		return nil
	}
	return s
}

// apply leaves in a status what is selected: each machine that matches, with its containers and
// their units, and each unit that matches or whose application does, with its machine and that one's host.
func (s selectors) apply(status *musterv1.StatusResponse) {
	if len(s) == 0 {
		return
	}
	matched, needed := map[domain.MachineID]bool{}, map[domain.MachineID]bool{}
	// Each host comes before its containers.
	for _, m := range status.GetMachines() {
		id := domain.MachineID(m.GetId())
		matched[id] = matched[id.Host()] || s.matchMachine(m)
	}
	chosen := s.chooseUnits(status.GetApplications())
	status.Applications = lists.Filter(status.GetApplications(), func(application *musterv1.Application) bool {
		whole := s.matchAny(application.GetName())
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

// chooseUnits returns each unit that matches or whose application does, with its principal or its subordinates.
func (s selectors) chooseUnits(applications []*musterv1.Application) map[string]bool {
	chosen, subordinates := map[string]bool{}, describe.Subordinates(applications)
	for _, application := range applications {
		for _, unit := range application.GetUnits() {
			if !s.matchAny(application.GetName()) && !s.matchUnit(application, unit) {
				continue
			}
			chosen[unit.GetName()], chosen[unit.GetPrincipal()] = true, true
			for _, subordinate := range subordinates[unit.GetName()] {
				chosen[subordinate.GetName()] = true
			}
		}
	}
	return chosen
}

func (s selectors) matchUnit(application *musterv1.Application, unit *musterv1.Unit) bool {
	return s.matchAny(unit.GetName(), describe.Workload(unit.GetWorkload()), describe.UnitAgent(unit.GetAgent())) ||
		unit.GetLeader() && s.matchAny(application.GetName()+"/leader")
}

func (s selectors) matchMachine(m *musterv1.Machine) bool {
	names := append([]string{
		m.GetId(), m.GetHostname(), m.GetInstance().GetId(), m.GetInstance().GetDisplayName(),
		describe.Agent(m), describe.Instance(m),
	}, m.GetAddresses()...)
	// A bundle's labels are numbers, which must not be taken for machine ids.
	if _, err := domain.ParseMachineID(m.GetLabel()); err != nil {
		names = append(names, m.GetLabel())
	}
	if m.GetController() != nil {
		names = append(names, "controller")
	}
	if m.GetInstance().GetState() == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR {
		names = append(names, "error")
	}
	return s.matchAny(names...)
}

func (s selectors) matchAny(names ...string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			// parseSelectors has checked the pattern.
			matches, _ := path.Match(pattern, name)
			return matches && name != ""
		})
	})
}

package statusfilter

import (
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/selector"
)

// matcher is selectors that have been parsed. Ids are kept apart, since they come by the hundred and have no other reading.
type matcher struct {
	ids      map[domain.MachineID]bool
	patterns []selector.Selector
}

func newMatcher(selectors ...string) matcher {
	s := matcher{ids: map[domain.MachineID]bool{}}
	for _, text := range selectors {
		// Parse has checked the pattern.
		one, _ := selector.ParsePattern(text)
		if id, isID := one.ID(); isID {
			s.ids[id] = true
		} else {
			s.patterns = append(s.patterns, one)
		}
	}
	return s
}

// chooseUnits returns each unit that matches or whose application does, with its principal or its subordinates.
func (s matcher) chooseUnits(applications []*musterv1.Application) map[string]bool {
	chosen, subordinates := map[string]bool{}, describe.Subordinates(applications)
	for _, application := range applications {
		for _, unit := range application.GetUnits() {
			if !s.matchApplication(application.GetName()) && !s.matchUnit(application, unit) {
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

func (s matcher) matchUnit(application *musterv1.Application, unit *musterv1.Unit) bool {
	return s.matchAny(unit.GetName(), describe.Workload(unit.GetWorkload()), describe.UnitAgent(unit.GetAgent())) ||
		unit.GetLeader() && s.matchAny(application.GetName()+"/leader")
}

func (s matcher) matchApplication(name string) bool {
	return slices.ContainsFunc(s.patterns, func(one selector.Selector) bool {
		return (one.Key == "" || one.Key == selector.Application) && selector.Glob(one.Value, name)
	})
}

// matchMachine adds states and addresses to what selects a machine in any command.
func (s matcher) matchMachine(m *musterv1.Machine, known selector.Machine) bool {
	if s.ids[known.ID] || m.GetController() != nil && s.matchApplication(controllerWord) {
		return true
	}
	names := append([]string{describe.Agent(m), describe.Instance(m)}, m.GetAddresses()...)
	if m.GetInstance().GetState() == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR {
		names = append(names, "error")
	}
	// An application shows its own units, and not all that share their machines.
	known.Applications = nil
	return s.matchAny(names...) || slices.ContainsFunc(s.patterns, func(one selector.Selector) bool { return one.MatchesPattern(known) })
}

func (s matcher) matchAny(names ...string) bool {
	return slices.ContainsFunc(s.patterns, func(one selector.Selector) bool {
		return slices.ContainsFunc(names, func(name string) bool { return selector.Glob(one.String(), name) })
	})
}

package statuscmd

import (
	"path"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// selectors are patterns, of which a machine must match one. None selects all.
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

// filter expects each host before its containers.
func (s selectors) filter(machines []*musterv1.Machine) []*musterv1.Machine {
	if len(s) == 0 {
		return machines
	}
	var kept []*musterv1.Machine
	matched := map[domain.MachineID]bool{}
	for _, m := range machines {
		if id := domain.MachineID(m.GetId()); matched[id.Host()] || s.match(m) {
			matched[id] = true
			kept = append(kept, m)
		}
	}
	return kept
}

func (s selectors) match(m *musterv1.Machine) bool {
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
	return slices.ContainsFunc(s, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			// parseSelectors has checked the pattern.
			matches, _ := path.Match(pattern, name)
			return matches && name != ""
		})
	})
}

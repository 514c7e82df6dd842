package store

import "github.com/muster-ha/muster/internal/core/domain"

// AgentRunsUnits reports whether a machine has started with an agent that knows of units.
func AgentRunsUnits(machine domain.Machine) bool {
	return machine.Started() && machine.Agent.Version != releaseWithoutUnits
}

package status

import (
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// After a restore every agent is missing for a while, the healthy ones too.
func TestPruneTakesOnlyAnAbsentAgentForUnhealthy(t *testing.T) {
	machine := domain.Provisioning{
		Machine:  &domain.Machine{Life: domain.Alive, Agent: &domain.Agent{Version: "1.0"}},
		Attempts: []domain.Attempt{{}},
	}
	machine.Attempts[0].Instance.State = plugins.StateRunning
	for state, want := range map[presence.State]declaration.Health{
		presence.Attached: declaration.Healthy,
		presence.Expected: declaration.Undecided,
		presence.Missing:  declaration.Undecided,
		presence.Absent:   declaration.Unhealthy,
	} {
		if got := (View{Presence: presence.Roll{Otherwise: state}}).HealthOf(machine); got != want {
			t.Errorf("%s: got %v, want %v", state, got, want)
		}
	}
}

package unitreaper

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// ForcedGrace is how long the hooks of a unit that is removed by force have to run.
const ForcedGrace = 30 * time.Second

// Dying is all that is known of one dying unit.
type Dying struct {
	Unit    domain.Unit
	Machine domain.Machine
	// Absent means that the machine's agent is known to be down.
	Absent bool
	// ForcedFor is how long this leader has seen the removal forced.
	ForcedFor time.Duration
}

// Reason says why a unit is to be deleted without its agent's word, or is "" if that is still awaited.
// It looks at where the unit is, and never at how it got there.
func Reason(d Dying) string {
	switch {
	case d.Machine.Life == domain.Dead:
		return "its machine is dead"
	case !d.Machine.Started():
		return "its machine never started"
	case d.Unit.Incarnation == "":
		return "no agent has taken it on"
	case d.Absent:
		return "its machine is down"
	case d.Unit.Forced && d.ForcedFor >= ForcedGrace:
		return "its removal is forced, and its hooks have not ended"
	default:
		return ""
	}
}

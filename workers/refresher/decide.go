package refresher

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// View is all that the next step of one refresh is decided from.
type View struct {
	Refresh domain.Refresh
	// Turn is the alive units of the present batch, and Next those of the batch after it.
	Turn, Next []domain.UnitContext
	// Absent holds the machines whose agent is known to be down.
	Absent map[domain.MachineKey]bool
	// Waited is how long this leader has seen the present batch under way.
	Waited time.Duration
}

// Step is what to do. The zero Step waits.
type Step struct {
	// Advance starts the batch of Units, or ends the refresh if there are none.
	Advance bool
	Units   []domain.UnitName
	// Stop is why the refresh must not go on.
	Stop string
}

// Next decides the next step.
func Next(v View) Step {
	pending := false
	for _, unit := range v.Turn {
		if hasReturned(unit) {
			continue
		}
		if fault := v.fault(unit); fault != "" {
			return Step{Stop: fault}
		}
		pending = true
	}
	if pending {
		return Step{}
	}
	step := Step{Advance: true}
	for _, next := range v.Next {
		// A unit that cannot take the charm now would take it later, with nothing watching.
		switch unit := next.Unit; {
		case v.Absent[unit.MachineKey()]:
			return Step{Stop: fmt.Sprintf("unit %s is next, and its machine %s is down", unit.Key.Name, unit.Machine)}
		case unit.Failure != nil && !v.Refresh.ForceUnits:
			return Step{Stop: fmt.Sprintf("unit %s is next, and its hook %q has failed", unit.Key.Name, unit.Failure.Hook.Name())}
		default:
			step.Units = append(step.Units, unit.Key.Name)
		}
	}
	return step
}

// hasRunHooks reports whether a unit's status is that of the new charm. Until then it may be the old one's.
func hasRunHooks(unit domain.UnitContext) bool { return unit.Settled() && unit.Unit.Running == nil }

// hasReturned reports whether a unit has passed. A charm that sets no status has none to return to.
func hasReturned(unit domain.UnitContext) bool {
	status := unit.Unit.Workload
	return hasRunHooks(unit) && (status == nil || status.State == domain.WorkloadActive)
}

// fault says why a unit that has not passed is not to be waited for, or is "".
func (v View) fault(c domain.UnitContext) string {
	unit, name, late := c.Unit, c.Unit.Key.Name, v.Waited >= v.Refresh.Timeout
	// A failure from before the turn says nothing of the new charm, and may take a retry to end.
	failedBefore := slices.Contains(v.Refresh.WereInError, name)
	switch {
	case unit.Failure != nil && (late || !failedBefore):
		return fmt.Sprintf("hook %q of unit %s failed", unit.Failure.Hook.Name(), name)
	case hasRunHooks(c) && unit.Workload.State == domain.WorkloadBlocked:
		return fmt.Sprintf("unit %s is blocked: %.200q", name, unit.Workload.Message)
	case v.Absent[unit.MachineKey()]:
		return fmt.Sprintf("machine %s, which has unit %s, is down", unit.Machine, name)
	case late && hasRunHooks(c):
		return fmt.Sprintf("unit %s is not active after %s, but %s: %.200q", name, v.Refresh.Timeout, unit.Workload.State, unit.Workload.Message)
	case late:
		return fmt.Sprintf("unit %s has not finished its hooks after %s", name, v.Refresh.Timeout)
	default:
		return ""
	}
}

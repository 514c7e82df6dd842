package status

import "github.com/muster-ha/muster/internal/core/domain"

// WaitingForUnits says which unit and hook a dying machine of a model waits for, and what to type.
func WaitingForUnits(model string, units []domain.Unit) string {
	return View{Model: domain.Model{Name: model}}.waitingForUnits(units)
}

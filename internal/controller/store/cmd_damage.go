package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// ReportDamage records the last damage that a controller found in its replica.
type ReportDamage struct {
	Claim plugins.Claim `json:"claim"`
	// Damage is nil once an operator has deleted the machine's notes.
	Damage *domain.Damage `json:"damage,omitempty"`
}

func (c ReportDamage) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	if err != nil {
		return Done{}, err
	}
	if machine.Controller == nil {
		return Done{}, domain.Conflictf("machine %s is not a controller", machine.Key.ID)
	}
	machine.Controller.Damage = c.Damage
	return Done{}, tx.putMachine(machine)
}

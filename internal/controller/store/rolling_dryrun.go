package store

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads what a dry run of StartRolling tells.

// Occupants is what goes down with a machine.
type Occupants struct {
	Containers []domain.MachineID
	// Units has those of the containers too.
	Units []domain.UnitName
}

// Occupants returns what is on a machine, in order.
func (r Reader) Occupants(key domain.MachineKey) (Occupants, error) {
	containers, containersErr := r.Containers(key)
	units, err := r.unitsWithin(key)
	return Occupants{Containers: idsOf(containers), Units: unitNames(units)}, cmp.Or(containersErr, err)
}

// TakenOver returns the stopped operations that a command would take tasks from.
func (r Reader) TakenOver(c StartRolling) (ids []domain.OperationID, _ error) {
	others, err := r.OpenRolling(c.Model)
	for _, other := range lists.Filter(others, c.continues) {
		if slices.ContainsFunc(other.Tasks, c.takes) {
			ids = append(ids, other.ID)
		}
	}
	return ids, err
}

package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Resolve answers the failures of units, and returns those units.
type Resolve struct {
	Model domain.ModelUUID `json:"model"`
	// Units is empty for all that are in error.
	Units []domain.UnitName `json:"units,omitempty"`
	Skip  bool              `json:"skip,omitempty"`
	// Serial is random.
	Serial domain.Stamp `json:"serial"`
}

func (c Resolve) apply(tx *tx) ([]domain.UnitName, error) {
	units, err := c.units(tx)
	if err != nil {
		return nil, err
	}
	for _, before := range units {
		if before.Failure == nil {
			return nil, domain.Conflictf("unit %s is not in error", before.Key.Name)
		}
		after := before
		after.Resolution = &domain.Resolution{Serial: c.Serial, Hook: before.Failure.Hook, Skip: c.Skip}
		if err := tx.replaceUnit(before, after); err != nil {
			return nil, err
		}
	}
	return unitNames(units), nil
}

func (c Resolve) units(tx *tx) (units []domain.Unit, _ error) {
	if _, err := tx.Model(c.Model); err != nil {
		return nil, err
	}
	if len(c.Units) == 0 {
		return records[domain.Unit](tx.Reader,
			`SELECT record FROM unit WHERE model = ? AND record -> '$.failure' IS NOT NULL ORDER BY application, number`, c.Model)
	}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(c.Units), domain.UnitName.Compare)) {
		unit, err := tx.namedUnit(c.Model, name)
		if err != nil {
			return nil, err
		}
		units = append(units, unit)
	}
	return units, nil
}

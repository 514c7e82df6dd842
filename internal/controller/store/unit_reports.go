package store

import "github.com/muster-ha/muster/internal/core/domain"

// RunningUnits returns the units of a model that report a hook to be running, or that have tasks.
func (r Reader) RunningUnits(model domain.ModelUUID) ([]domain.Unit, error) {
	return workloadRecords[domain.Unit](r, `SELECT record FROM unit
		WHERE model = ? AND (json_type(record, '$.running') IS NOT NULL OR json_type(record, '$.tasks') IS NOT NULL) ORDER BY application, number`, model)
}

// UnitCount returns how many units a model has.
func (r Reader) UnitCount(model domain.ModelUUID) (int, error) {
	return workloadRecord[int](r, nil, `SELECT json_quote(count(*)) FROM unit WHERE model = ?`, model)
}

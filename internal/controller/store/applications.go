package store

import (
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads applications, units and charms. Before format 2 there are none.

// workloadRecords is records for a table of format 2.
func workloadRecords[T any](r Reader, query string, args ...any) ([]T, error) {
	if has, err := r.HasFormat(2); !has {
		return nil, err
	}
	return records[T](r, query, args...)
}

// workloadRecord is record for a table of format 2.
func workloadRecord[T any](r Reader, missing error, query string, args ...any) (none T, _ error) {
	switch has, err := r.HasFormat(2); {
	case err != nil:
		return none, err
	case !has:
		return none, missing
	}
	return record[T](r, missing, query, args...)
}

// Charm finds a charm.
func (r Reader) Charm(digest domain.Digest) (domain.Charm, error) {
	return workloadRecord[domain.Charm](r, domain.NotFoundf("charm %s not found", digest), `SELECT record FROM charm WHERE sha256 = ?`, digest)
}

// CharmFiles returns, in order, the digest of every charm and resource that is in use.
func (r Reader) CharmFiles() ([]domain.Digest, error) {
	return workloadRecords[domain.Digest](r, `SELECT json_quote(sha256) FROM charm
		UNION SELECT json_quote(value ->> '$.sha256') FROM application, json_each(record, '$.charm.resources')
		UNION SELECT json_quote(value ->> '$.sha256') FROM unit, json_each(record, '$.charm.resources')
		ORDER BY 1`)
}

// Application finds an application.
func (r Reader) Application(key domain.ApplicationKey) (domain.Application, error) {
	return workloadRecord[domain.Application](r, domain.NotFoundf("application %q not found", key.Name),
		`SELECT record FROM application WHERE model = ? AND name = ?`, key.Model, key.Name)
}

// Applications returns a model's applications, by name.
func (r Reader) Applications(model domain.ModelUUID) ([]domain.Application, error) {
	return workloadRecords[domain.Application](r, `SELECT record FROM application WHERE model = ? ORDER BY name`, model)
}

// AllApplications returns the applications of every model.
func (r Reader) AllApplications() ([]domain.Application, error) {
	return workloadRecords[domain.Application](r, `SELECT record FROM application ORDER BY model, name`)
}

// Unit finds a unit.
func (r Reader) Unit(key domain.UnitKey) (domain.Unit, error) {
	return workloadRecord[domain.Unit](r, unitNotFound(key.Name),
		`SELECT record FROM unit WHERE model = ? AND application = ? AND number = ?`, key.Model, key.Name.Application(), key.Name.Number())
}

// Units returns an application's units, by number.
func (r Reader) Units(application domain.ApplicationKey) ([]domain.Unit, error) {
	return workloadRecords[domain.Unit](r, `SELECT record FROM unit WHERE model = ? AND application = ? ORDER BY number`,
		application.Model, application.Name)
}

// UnitsOn returns the units of a machine, without those of its containers, by name.
func (r Reader) UnitsOn(machine domain.MachineKey) ([]domain.Unit, error) {
	return workloadRecords[domain.Unit](r, `SELECT record FROM unit INDEXED BY unit_by_machine
		WHERE model = ? AND machine = ? ORDER BY application, number`, machine.Model, machine.ID)
}

// UnitState returns what a unit's charm has kept with state-set.
func (r Reader) UnitState(key domain.UnitKey) (map[string]string, error) {
	return workloadRecord[map[string]string](r, nil, `SELECT record FROM unit_state WHERE model = ? AND application = ? AND number = ?`,
		key.Model, key.Name.Application(), key.Name.Number())
}

// UnitContexts returns some units' contexts, in their order. It reads what they share once.
func (r Reader) UnitContexts(units []domain.Unit) ([]domain.UnitContext, error) {
	application, charm, machine, attempt := once(r.Application), once(r.Charm), once(r.Machine), once(r.attemptOrZero)
	contexts := make([]domain.UnitContext, len(units))
	for i, unit := range units {
		c := domain.UnitContext{Unit: unit}
		var err error
		if c.Application, err = application(unit.Key.Application()); err != nil {
			return nil, err
		}
		if c.Charm, err = charm(unit.Charm.SHA256); err != nil {
			return nil, err
		}
		if c.Machine, err = machine(unit.MachineKey()); err != nil {
			return nil, err
		}
		current, err := attempt(c.Machine.Claim)
		if err != nil {
			return nil, err
		}
		c.Instance = current.Instance
		contexts[i] = c
	}
	if err := r.addSecretHooks(contexts, units); err != nil {
		return nil, err
	}
	return contexts, r.AddRelations(contexts)
}

// UnitContext is UnitContexts for one unit.
func (r Reader) UnitContext(key domain.UnitKey) (domain.UnitContext, error) {
	unit, err := r.Unit(key)
	if err != nil {
		return domain.UnitContext{}, err
	}
	contexts, err := r.UnitContexts([]domain.Unit{unit})
	if err != nil {
		return domain.UnitContext{}, err
	}
	return contexts[0], nil
}

// once returns a function that reads each key only the first time.
func once[K comparable, V any](read func(K) (V, error)) func(K) (V, error) {
	known := map[K]V{}
	return func(key K) (V, error) {
		if value, found := known[key]; found {
			return value, nil
		}
		value, err := read(key)
		if err == nil {
			known[key] = value
		}
		return value, err
	}
}

func unitNotFound(name domain.UnitName) error { return domain.NotFoundf("unit %.120q not found", name) }

// namedUnit is Unit for a name from outside. "web/x" must not be read as "web/0".
func (r Reader) namedUnit(model domain.ModelUUID, name domain.UnitName) (domain.Unit, error) {
	unit, err := r.Unit(domain.UnitKey{Model: model, Name: name})
	if err == nil && unit.Key.Name != name {
		return domain.Unit{}, unitNotFound(name)
	}
	return unit, err
}

// aliveUnitContexts returns the contexts of an application's alive units, by number.
func (r Reader) aliveUnitContexts(application domain.ApplicationKey) ([]domain.UnitContext, error) {
	units, err := r.Units(application)
	if err != nil {
		return nil, err
	}
	return r.UnitContexts(lists.Filter(units, func(unit domain.Unit) bool { return unit.Life == domain.Alive }))
}

// DyingUnits returns the dying units of every model, in order.
func (r Reader) DyingUnits() ([]domain.Unit, error) {
	return workloadRecords[domain.Unit](r, `SELECT record FROM unit INDEXED BY unit_dying WHERE life = 'dying' ORDER BY model, application, number`)
}

// Refreshing returns the applications, of every model, whose refresh in batches has neither ended nor stopped.
func (r Reader) Refreshing() ([]domain.Application, error) {
	return workloadRecords[domain.Application](r, `SELECT record FROM application
		WHERE record -> '$.refresh' IS NOT NULL AND record -> '$.refresh.stopped' IS NULL ORDER BY model, name`)
}

package store

import (
	stderrors "errors"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has what a machine's units mean for its removal. A dying machine has no
// alive unit, and does not die until its last unit has gone.

// HasUnits reports whether a machine has units, not counting those of its containers.
func (r Reader) HasUnits(machine domain.MachineKey) (bool, error) {
	if has, err := r.HasFormat(2); !has {
		return false, err
	}
	return r.exists(`SELECT 1 FROM unit INDEXED BY unit_by_machine WHERE model = ? AND machine = ? LIMIT 1`, machine.Model, machine.ID)
}

// unitsWithin returns the units of a machine and of its containers, by name.
func (r Reader) unitsWithin(machine domain.MachineKey) ([]domain.Unit, error) {
	// "0" is the character after "/", and no id has one that comes before it.
	return workloadRecords[domain.Unit](r, `SELECT record FROM unit INDEXED BY unit_by_machine
		WHERE model = ?1 AND machine >= ?2 AND machine < ?2 || '0' ORDER BY application, number`, machine.Model, machine.ID)
}

// checkNoAliveUnits refuses the removal of machines that units still run on.
func (c RemoveMachines) checkNoAliveUnits(tx *tx) error {
	for _, id := range c.IDs {
		units, err := tx.unitsWithin(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return err
		}
		if units = slices.DeleteFunc(units, func(u domain.Unit) bool { return u.Life != domain.Alive || u.Principal != "" }); len(units) == 0 {
			continue
		}
		model, err := tx.Model(c.Model)
		if err != nil {
			return err
		}
		names, noun := domain.Strings(unitNames(units)), "unit"
		if len(names) > 1 {
			noun = "units"
		}
		arguments := strings.Join(names, " ")
		if len(names) > domain.MostUnitsNamed {
			arguments = "UNIT..."
		}
		return domain.Conflictf(`cannot remove machine %s: it has %s %s. Run "muster remove-unit -m %s %s" first, `+
			`or "muster remove-machine -m %[4]s --force %[1]s", which runs no hooks`,
			id, noun, lists.Abridge(names, ", ", domain.MostUnitsNamed), model.Name, arguments)
	}
	return nil
}

// UnitWait says which hook of which unit a dying machine waits for, and how to end the
// wait. It is "" if the machine has no unit.
func (r Reader) UnitWait(machine domain.MachineKey) (string, error) {
	units, err := r.UnitsOn(machine)
	if err != nil || len(units) == 0 {
		return "", err
	}
	model, err := r.Model(machine.Model)
	return domain.ExplainUnitWait(model.Name, units), err
}

// explainUnitWait keeps the obstacle of a dying machine in step with its units.
func (tx *tx) explainUnitWait(key domain.MachineKey) error {
	machine, err := tx.Machine(key)
	if err != nil || !machine.Started() {
		return err
	}
	wait, said := domain.Failure{Kind: domain.HasUnits}, machine.Obstacle
	if machine.Life == domain.Dying {
		if wait.Message, err = tx.UnitWait(key); err != nil {
			return err
		}
	}
	switch {
	case wait.Message != "" && (said == nil || *said != wait):
		machine.Obstacle = &wait
	case wait.Message == "" && said != nil && said.Kind == domain.HasUnits:
		machine.Obstacle = nil
	default:
		return nil
	}
	return tx.putMachine(machine)
}

// awaitUnits reports whether a dying machine must live on for its units' hooks, and if so has its status say that.
func (tx *tx) awaitUnits(key domain.MachineKey) (bool, error) {
	units, err := tx.UnitsOn(key)
	if err != nil || len(units) == 0 {
		return false, err
	}
	for _, unit := range units {
		_, removeErr := tx.startRemovingUnit(unit, false, false)
		err = stderrors.Join(err, removeErr)
	}
	return true, stderrors.Join(err, tx.explainUnitWait(key))
}

// takeUnits deals with the units of a machine that has just been made dying, and returns their names.
func (c RemoveMachines) takeUnits(tx *tx, key domain.MachineKey) ([]domain.UnitName, error) {
	units, err := tx.UnitsOn(key)
	if err != nil || len(units) == 0 {
		return nil, err
	}
	if c.Force {
		err = tx.deleteUnitsOn(key)
	}
	return unitNames(units), stderrors.Join(err, tx.explainUnitWait(key))
}

package store

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// RemoveUnits makes units and applications dying: all that it names, or none.
type RemoveUnits struct {
	Model          domain.ModelUUID         `json:"model"`
	Applications   []domain.ApplicationName `json:"applications,omitempty"`
	Units          []domain.UnitName        `json:"units,omitempty"`
	Force          bool                     `json:"force,omitempty"`
	DestroyStorage bool                     `json:"destroy-storage,omitempty"`
	// Confirmed, unless nil, is the machines that the user agreed to lose. The command is refused if it would remove another.
	Confirmed *[]domain.MachineID `json:"confirmed,omitempty"`
	// Down is as for [RemoveMachines].
	Down []domain.MachineID `json:"down,omitempty"`
}

// UnitRemovals is what RemoveUnits removes.
type UnitRemovals struct {
	Applications []domain.ApplicationName `json:"applications,omitempty"`
	Units        []UnitRemoval            `json:"units,omitempty"`
	// Machines were made for these units, and have nothing else on them.
	Machines []Removal `json:"machines,omitempty"`
	// Locked would be among them, but for their locks.
	Locked []domain.MachineID `json:"locked,omitempty"`
}

// UnitRemoval is one unit that is to go.
type UnitRemoval struct {
	PlacedUnit
	Storage []domain.StorageID `json:"storage,omitempty"`
	// Already means that the command changed nothing about it.
	Already bool `json:"already,omitempty"`
}

func (c RemoveUnits) apply(tx *tx) (done UnitRemovals, err error) {
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return done, err
	}
	if len(c.Applications)+len(c.Units) == 0 {
		return done, domain.NotValidf("no units or applications to remove")
	}
	done.Applications = slices.Compact(slices.Sorted(slices.Values(c.Applications)))
	units, err := c.units(tx, done.Applications)
	if err != nil {
		return done, err
	}
	// Their relations go first, which spares announcing each unit's departure.
	for _, name := range done.Applications {
		if err := tx.startRemovingApplication(domain.ApplicationKey{Model: c.Model, Name: name}, c.Force); err != nil {
			return done, err
		}
	}
	for _, before := range units {
		after, err := tx.startRemovingUnit(before, c.Force, c.DestroyStorage)
		if err != nil {
			return done, err
		}
		done.Units = append(done.Units, UnitRemoval{
			PlacedUnit: PlacedUnit{Name: after.Key.Name, Machine: after.Machine}, Storage: after.Storage,
			Already: before.Life == after.Life && before.Forced == after.Forced && before.DestroyStorage == after.DestroyStorage,
		})
	}
	done.Machines, done.Locked, err = c.removeEmptiedMachines(tx, info.Model, units)
	return done, err
}

// units returns, in order, the units that are named, those of the applications, and the subordinates of both.
func (c RemoveUnits) units(tx *tx, applications []domain.ApplicationName) (units []domain.Unit, _ error) {
	for _, name := range applications {
		key := domain.ApplicationKey{Model: c.Model, Name: name}
		if _, err := tx.Application(key); err != nil {
			return nil, err
		}
		own, err := tx.Units(key)
		if err != nil {
			return nil, err
		}
		units = append(units, own...)
	}
	for _, name := range c.Units {
		unit, err := tx.namedUnit(c.Model, name)
		if err != nil {
			return nil, err
		}
		if unit.Principal != "" && unit.Life == domain.Alive && !slices.Contains(c.Units, unit.Principal) {
			return nil, domain.NotValidf(`unit %s is a subordinate; run "muster remove-unit %s" to remove it with its principal, or "muster remove-relation %s %s"`,
				name, unit.Principal, name.Application(), unit.Principal.Application())
		}
		units = append(units, unit)
	}
	subordinates, err := tx.subordinatesOf(units)
	if err != nil {
		return nil, err
	}
	units = append(units, subordinates...)
	slices.SortFunc(units, func(a, b domain.Unit) int { return a.Key.Name.Compare(b.Key.Name) })
	return slices.CompactFunc(units, func(a, b domain.Unit) bool { return a.Key == b.Key }), nil
}

func (c RemoveUnits) removeEmptiedMachines(tx *tx, model domain.Model, units []domain.Unit) (removals []Removal, locked []domain.MachineID, _ error) {
	var ids []domain.MachineID
	named := make(map[domain.UnitName]bool, len(units))
	for _, unit := range units {
		named[unit.Key.Name] = true
		ids = append(ids, unit.Machine, cmp.Or(unit.Machine.Host(), unit.Machine))
	}
	slices.SortFunc(ids, domain.MachineID.Compare)
	confirmed := map[domain.MachineID]bool{}
	if c.Confirmed != nil {
		for _, id := range *c.Confirmed {
			confirmed[id] = true
		}
	}
	// A container comes before its host, which may then be empty.
	for _, id := range slices.Backward(slices.Compact(ids)) {
		machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, nil, err
		}
		switch emptied, err := tx.isEmptied(machine); {
		case err != nil:
			return nil, nil, err
		case !emptied, !named[machine.MadeFor] && machine.BundleName == "":
			continue
		case machine.Locked:
			locked = append(locked, id)
			continue
		case machine.Life == domain.Alive && c.Confirmed != nil && !confirmed[id]:
			return nil, nil, domain.Conflictf("model %q has changed, and machine %s would now go too; nothing was done. Run the command again", model.Name, id)
		}
		// The machine is not forced, since that would leave its units no time for their hooks.
		command := RemoveMachines{Model: c.Model, Down: c.Down}
		removal, err := command.remove(tx, machine)
		if err == nil {
			err = command.quarantineIfDown(tx, machine, &removal)
		}
		if err != nil {
			return nil, nil, err
		}
		removals = append(removals, removal)
	}
	slices.Reverse(removals)
	slices.Reverse(locked)
	return removals, locked, nil
}

// isEmptied reports whether a machine has no use but for units that are dying.
func (tx *tx) isEmptied(machine domain.Machine) (bool, error) {
	// A label means that apply counts the machine. A held one may hold what the records lack.
	if machine.Controller != nil || machine.Adopted != "" || machine.Label != "" || machine.Held {
		return false, nil
	}
	return tx.exists(`SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM unit INDEXED BY unit_by_machine WHERE model = ?1 AND machine = ?2 AND life = ?3)
		AND NOT EXISTS (SELECT 1 FROM machine INDEXED BY machine_by_host WHERE model = ?1 AND host = ?2 AND life = ?3)`,
		machine.Key.Model, machine.Key.ID, domain.Alive)
}

// startRemovingUnit makes a unit dying, and returns it as it then is. The caller does the same for its subordinates.
func (tx *tx) startRemovingUnit(before domain.Unit, force, destroyStorage bool) (domain.Unit, error) {
	after := before
	after.Forced, after.DestroyStorage = before.Forced || force, before.DestroyStorage || destroyStorage
	if before.Life == domain.Alive {
		after.Life, after.Since = domain.Dying, tx.now
		if err := tx.addUnitEvent(after.Key, UnitEvent{Kind: UnitDying, At: tx.now}); err != nil {
			return after, err
		}
		if err := tx.inEachRelation(after, tx.announceDeparture); err != nil {
			return after, err
		}
	}
	return after, tx.replaceUnit(before, after)
}

// startRemovingApplication makes dying an application and its relations. The caller does the same for its units.
func (tx *tx) startRemovingApplication(key domain.ApplicationKey, force bool) error {
	application, err := tx.Application(key)
	if err != nil {
		return err
	}
	if application.Life == domain.Alive {
		application.Life, application.Since, application.Refresh = domain.Dying, tx.now, nil
		tx.noteChange(Roster())
		if err := tx.putApplication(application); err != nil {
			return err
		}
	}
	if err := tx.startRemovingRelationsOf(key, force); err != nil {
		return err
	}
	return tx.finishApplication(key)
}

// removeApplications is for a model or a controller that is being destroyed. With force, their units go at once.
func (tx *tx) removeApplications(applications []domain.Application, force bool) error {
	var all []domain.Unit
	for _, application := range applications {
		units, err := tx.Units(application.Key)
		if err != nil {
			return err
		}
		if err := tx.startRemovingApplication(application.Key, force); err != nil {
			return err
		}
		all = append(all, units...)
	}
	if force {
		return tx.finishUnits(all...)
	}
	for _, unit := range all {
		if _, err := tx.startRemovingUnit(unit, false, false); err != nil {
			return err
		}
	}
	return nil
}

// ReapUnits deletes those of the units that are dying, without waiting for their hooks.
type ReapUnits struct {
	Units []domain.UnitKey `json:"units"`
}

func (c ReapUnits) apply(tx *tx) (Done, error) {
	var dying []domain.Unit
	for _, key := range c.Units {
		switch unit, err := tx.Unit(key); {
		case domain.IsNotFound(err):
		case err != nil:
			return Done{}, err
		case unit.Life != domain.Alive:
			dying = append(dying, unit)
		}
	}
	return Done{}, tx.finishUnits(dying...)
}

// finishUnits deletes units, and lets the dying machines that waited for them go on.
func (tx *tx) finishUnits(units ...domain.Unit) error {
	if err := tx.deleteUnits(units); err != nil {
		return err
	}
	for _, machine := range distinct(lists.Map(units, domain.Unit.MachineKey)) {
		// A host that was finished earlier in this loop may have taken its containers with it.
		if err := tx.afterUnitsLeft(machine); err != nil && !domain.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (tx *tx) afterUnitsLeft(machine domain.MachineKey) error {
	if err := tx.explainUnitWait(machine); err != nil {
		return err
	}
	if more, err := tx.HasUnits(machine); more || err != nil {
		return err
	}
	return tx.finishHost(machine)
}

// distinct returns the first of each value, in their order.
func distinct[T comparable](values []T) []T {
	seen := map[T]bool{}
	return lists.Filter(values, func(value T) bool {
		first := !seen[value]
		seen[value] = true
		return first
	})
}

func unitNames(units []domain.Unit) []domain.UnitName {
	return lists.Map(units, func(unit domain.Unit) domain.UnitName { return unit.Key.Name })
}

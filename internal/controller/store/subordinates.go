package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file makes and ends the units of subordinate applications. An alive one always has an alive principal on
// its machine, and an alive container-scoped relation with that principal's application.

// subordinateEnds returns the applications of a relation that puts units of one beside those of the other.
// A relation between two subordinates makes no units.
func subordinateEnds(relation domain.Relation) (principal, subordinate domain.ApplicationKey, makesUnits bool) {
	first, second := relation.EndsFor(relation.Ends[0].Application)
	if first.Subordinate {
		first, second = second, first
	}
	makesUnits = relation.Life == domain.Alive && relation.ContainerScoped && !first.Subordinate && second.Subordinate
	return applicationAt(relation, first), applicationAt(relation, second), makesUnits
}

// addSubordinate gives a unit that is in a relation the subordinate that this calls for. If the
// last is still dying, the next is added when that has gone.
func (tx *tx) addSubordinate(relation domain.Relation, principal domain.Unit) error {
	_, key, makes := subordinateEnds(relation)
	if !makes || principal.Principal != "" || principal.Life != domain.Alive {
		return nil
	}
	has, err := tx.exists(`SELECT 1 FROM unit INDEXED BY unit_by_machine WHERE model = ? AND machine = ? AND application = ? AND record ->> '$.principal' = ?`,
		key.Model, principal.Machine, key.Name, principal.Key.Name)
	if err != nil || has {
		return err
	}
	application, side, err := tx.relationSide(key)
	if err != nil {
		return err
	}
	number, err := tx.nextNumber(key.Model, unitSequence(key.Name))
	if err != nil {
		return err
	}
	unit := domain.Unit{Key: domain.UnitKey{Model: key.Model, Name: key.Name.Unit(number)}, Machine: principal.Machine, Principal: principal.Key.Name}
	return tx.insertUnit(unit, application, side.Definition)
}

// replaceSubordinates is for units that have been deleted. Their principals may have been related again in the meantime.
func (tx *tx) replaceSubordinates(deleted []domain.Unit) error {
	for _, unit := range deleted {
		if unit.Principal == "" {
			continue
		}
		switch principal, err := tx.Unit(domain.UnitKey{Model: unit.Key.Model, Name: unit.Principal}); {
		case domain.IsNotFound(err):
		case err != nil:
			return err
		case principal.Life == domain.Alive:
			if err := tx.inEachRelation(principal, tx.addSubordinate); err != nil {
				return err
			}
		}
	}
	return nil
}

// subordinatesOf returns the units that are beside some principals.
func (r Reader) subordinatesOf(principals []domain.Unit) (subordinates []domain.Unit, _ error) {
	named := make(map[domain.UnitName]bool, len(principals))
	for _, unit := range principals {
		named[unit.Key.Name] = true
	}
	for _, machine := range distinct(lists.Map(principals, domain.Unit.MachineKey)) {
		beside, err := records[domain.Unit](r, `SELECT record FROM unit INDEXED BY unit_by_machine
			WHERE model = ? AND machine = ? AND record ->> '$.principal' IS NOT NULL ORDER BY application, number`, machine.Model, machine.ID)
		if err != nil {
			return nil, err
		}
		subordinates = append(subordinates, lists.Filter(beside, func(u domain.Unit) bool { return named[u.Principal] })...)
	}
	return subordinates, nil
}

// subordinatesKeptBy returns the units that a relation, and no other that is alive, keeps beside their principals.
func (r Reader) subordinatesKeptBy(relation domain.Relation) ([]domain.Unit, error) {
	// One that is dying already may yet be forced.
	relation.Life = domain.Alive
	principal, subordinate, makes := subordinateEnds(relation)
	if !makes {
		return nil, nil
	}
	relations, err := r.RelationsOf(subordinate)
	if err != nil || slices.ContainsFunc(relations, func(other domain.Relation) bool {
		beside, _, makes := subordinateEnds(other)
		return makes && beside == principal && other.Key != relation.Key
	}) {
		return nil, err
	}
	units, err := r.Units(subordinate)
	return lists.Filter(units, func(u domain.Unit) bool { return u.Principal.Application() == principal.Name }), err
}

// checkFitsBeside refuses a subordinate charm that could not run beside every unit of an application.
func (r Reader) checkFitsBeside(info ModelContext, subordinate charm.Definition, principal domain.ApplicationKey) error {
	units, err := r.aliveUnitContexts(principal)
	for _, unit := range units {
		if err := checkSubordinateFits(info, subordinate, unit.Machine, unit.Instance); err != nil {
			return err
		}
	}
	return err
}

// checkSubordinateFits is asked when a user relates, refreshes or adds, since nobody could be refused later,
// when a hook's commit makes the unit. The machine's agent runs the principal, and so can run the subordinate.
func checkSubordinateFits(info ModelContext, subordinate charm.Definition, machine domain.Machine, instance plugins.Instance) error {
	if inLXD(info, machine) && domain.HasProfile(subordinate) {
		return domain.Conflictf("subordinate charm %q cannot run on machine %s: it has an LXD profile, which takes effect only when an instance is created, "+
			"and a subordinate comes later. Keep its principals on machines that are not in LXD", subordinate.Name, machine.Key.ID)
	}
	return checkArch(subordinate, plugins.Base{}, machine, instance)
}

// subordinateCharms returns the charms that will run beside each new unit of an application.
func (r Reader) subordinateCharms(application domain.ApplicationKey) (definitions []charm.Definition, _ error) {
	relations, err := r.RelationsOf(application)
	for _, relation := range relations {
		if _, subordinate, makes := subordinateEnds(relation); makes {
			_, side, err := r.relationSide(subordinate)
			if err != nil {
				return nil, err
			}
			definitions = append(definitions, side.Definition)
		}
	}
	return definitions, err
}

// checkSubordinatesFit refuses a machine for a new unit if the unit's subordinates could not run there.
func (p *unitPlacer) checkSubordinatesFit(machine domain.Machine) error {
	if len(p.subordinates) == 0 {
		return nil
	}
	attempt, err := p.tx.attemptOrZero(machine.Claim)
	for _, subordinate := range p.subordinates {
		if err := checkSubordinateFits(p.info, subordinate, machine, attempt.Instance); err != nil {
			return err
		}
	}
	return err
}

// checkSubordinate refuses what a subordinate cannot be deployed with.
func (c Deploy) checkSubordinate() error {
	var given string
	switch {
	case !c.Charm.Definition.Subordinate:
		return nil
	case len(c.Placements) > 0:
		given = "--to"
	case c.Count > 0:
		given = "-n"
	case c.Constraints.String() != "":
		given = "--constraints"
	default:
		return nil
	}
	return domain.NotValidf(`charm %q is a subordinate, whose units run beside those of other applications; leave out %s, and then run "muster integrate %s APPLICATION"`,
		c.Charm.Definition.Name, given, c.Application.Name)
}

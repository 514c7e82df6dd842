package store

import (
	"cmp"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// unitPlacer adds units to one application, and finds or adds their machines.
type unitPlacer struct {
	tx          *tx
	info        ModelContext
	application domain.Application
	definition  charm.Definition
	// force allows a base that does not fit.
	force bool
	// machines is the model's, read when a placement first names a host.
	machines []domain.Provisioning
	// subordinates are the charms that will run beside each unit.
	subordinates []charm.Definition
}

// addUnits gives the first units the placements, and the rest new machines.
func (p *unitPlacer) addUnits(count int, placements []placement.Directive) (AddedUnits, error) {
	added := AddedUnits{Revision: p.application.Charm, Base: p.application.Base}
	key := p.application.Key
	for i := range count {
		var to placement.Directive
		if i < len(placements) {
			to = placements[i]
		}
		number, err := p.tx.nextNumber(key.Model, unitSequence(key.Name))
		if err != nil {
			return added, err
		}
		name := key.Name.Unit(number)
		machine, made, err := p.place(name, to)
		if err != nil {
			return added, err
		}
		if err := p.addUnit(name, machine); err != nil {
			return added, err
		}
		added.Units, added.Machines = append(added.Units, PlacedUnit{Name: name, Machine: machine.Key.ID}), append(added.Machines, made...)
	}
	return added, nil
}

func (p *unitPlacer) addUnit(name domain.UnitName, machine domain.Machine) error {
	if err := cmp.Or(checkAgentRunsUnits(p.info, machine), p.checkProfile(machine), p.checkSubordinatesFit(machine)); err != nil {
		return err
	}
	return p.tx.insertUnit(domain.Unit{Key: domain.UnitKey{Model: machine.Key.Model, Name: name}, Machine: machine.Key.ID}, p.application, p.definition)
}

// insertUnit saves a new unit, of which the caller has given the name and the place.
func (tx *tx) insertUnit(unit domain.Unit, application domain.Application, definition charm.Definition) error {
	unit.Life, unit.Since, unit.Charm = domain.Alive, tx.now, application.Charm
	if err := tx.addStorage(&unit, definition, application.Storage); err != nil {
		return err
	}
	if err := tx.replaceUnit(domain.Unit{}, unit); err != nil {
		return err
	}
	return tx.addUnitEvent(unit.Key, UnitEvent{Kind: UnitAdded, At: tx.now})
}

// place returns a unit's machine, and the machines that it added for the unit.
func (p *unitPlacer) place(unit domain.UnitName, to placement.Directive) (machine domain.Machine, made []domain.Machine, _ error) {
	switch existing, found, err := p.existing(to); {
	case err != nil:
		return machine, nil, err
	case found:
		return *existing.Machine, nil, p.checkExisting(existing)
	}
	if inPresentHost := to.Kind == placement.Container && to.Value != ""; p.info.Cloud.Description.Traits.EnrolledHosts && !inPresentHost {
		return machine, nil, domain.NotValidf(`a manual cloud has no spare machines; add hosts with "muster add-machine ssh:user@host", and give each unit its machine with --to`)
	}
	request, err := p.request(to)
	if err != nil {
		return machine, nil, err
	}
	added, err := request.apply(p.tx)
	if err != nil {
		return machine, nil, err
	}
	// A container comes after its host.
	for _, id := range added.IDs {
		if machine, err = p.tx.Machine(domain.MachineKey{Model: request.Model, ID: id}); err != nil {
			return machine, nil, err
		}
		machine.MadeFor = unit
		if err := p.tx.putMachine(machine); err != nil {
			return machine, nil, err
		}
		made = append(made, machine)
	}
	if to.NamesHost() {
		p.machines = append(p.machines, domain.Provisioning{Key: machine.Key, Machine: new(machine)})
	}
	return machine, made, nil
}

// existing returns the machine of the model that a placement means, if it means one.
func (p *unitPlacer) existing(to placement.Directive) (_ domain.Provisioning, found bool, err error) {
	switch {
	case to.Kind == placement.Machine:
		machine, err := p.provisioning(domain.MachineID(to.Value))
		return machine, err == nil, err
	case to.Kind == placement.SSH:
		return domain.Provisioning{}, false, domain.NotValidf(`cannot place a unit on %s: run "muster add-machine %[1]s", and give --to that machine's number`, to)
	case !to.NamesHost():
		return domain.Provisioning{}, false, nil
	case p.machines == nil:
		if p.machines, err = p.tx.Provisionings(p.info.Model.UUID); err != nil {
			return domain.Provisioning{}, false, err
		}
	}
	return domain.MachineOnHost(p.machines, to, p.info.Cloud.Description.Traits)
}

func (p *unitPlacer) provisioning(id domain.MachineID) (domain.Provisioning, error) {
	found, err := p.tx.Provisioning(domain.MachineKey{Model: p.info.Model.UUID, ID: id})
	if err == nil && found.Machine == nil {
		err = domain.NotFoundf("machine %s not found", id)
	}
	return found, err
}

// request returns the add-machine that gives a unit a new machine or container.
func (p *unitPlacer) request(to placement.Directive) (request AddMachines, err error) {
	request = AddMachines{Model: p.info.Model.UUID, Count: 1, Base: p.application.Base, Placement: to}
	// The spaces add to the model's, which a constraint of the machine's own would override.
	inherited := domain.Inherit(p.application.Constraints, p.info.Model.Constraints, to)
	if request.Constraints, err = inherited.WithSpaces(p.application.Bindings.Demanded(p.info.Cloud)...); err != nil {
		return request, domain.NotValidf("the bindings of %s conflict with the constraints: %v", p.application.Key.Name, err)
	}
	if to.Kind == placement.Container && to.Value != "" {
		if known, err := p.checkHost(domain.MachineID(to.Value)); known || err != nil {
			return request, err
		}
	}
	agents, err := p.tx.Arches()
	if err != nil {
		return request, err
	}
	request.Constraints, err = domain.LimitArch(request.Constraints, p.definition, p.application.Base, agents)
	return request, err
}

// chooseBase returns the base of a new application: the one given, else that of the first
// existing machine that it is placed on, else the model's default, else one that the charm lists.
func (p *unitPlacer) chooseBase(given plugins.Base, placements []placement.Directive) (plugins.Base, error) {
	if given != (plugins.Base{}) {
		return given, p.checkListed(given, "")
	}
	for _, to := range placements {
		existing, found, err := p.existing(to)
		if err != nil {
			return given, err
		}
		if !found {
			continue
		}
		base, err := p.baseOf(*existing.Machine)
		if err != nil || base != (plugins.Base{}) {
			return base, cmp.Or(err, p.checkListed(base, ", the base of machine "+string(existing.Key.ID)))
		}
	}
	if base := p.info.Model.EffectiveConfig(p.info.Cluster).DefaultBase(); base != (plugins.Base{}) {
		return base, p.checkListed(base, ", the model's default-base")
	}
	return domain.PreferredBase(p.definition), nil
}

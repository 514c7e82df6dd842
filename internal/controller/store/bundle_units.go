package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file finds or adds a bundle's machines, and puts the missing units on them.

// Sites returns where the alive units of a model's principal applications are.
func (r Reader) Sites(model domain.ModelUUID) (declaration.Sites, error) {
	applications, err := r.Applications(model)
	sites := declaration.Sites{}
	for _, application := range applications {
		units, err := r.Units(application.Key)
		if err != nil {
			return nil, err
		}
		for _, unit := range units {
			if unit.Life == domain.Alive && !application.Subordinate {
				sites[application.Key.Name] = append(sites[application.Key.Name], unit.Machine)
			}
		}
	}
	return sites, err
}

func (r *bundleRun) findHosts() (err error) {
	if r.sites, err = r.tx.Sites(r.Declare.Model); err != nil {
		return err
	}
	machines, err := r.tx.Machines(r.Declare.Model)
	if err != nil {
		return err
	}
	names := map[domain.MachineID]string{}
	for _, machine := range machines {
		if machine.Life == domain.Alive {
			names[machine.Key.ID] = cmp.Or(machine.Label, machine.BundleName)
		}
	}
	if !r.Labelled {
		mapped, err := r.mappedHosts(names)
		r.hosts = r.Workloads.Locate(mapped, r.sites, names)
		return err
	}
	difference, err := r.Declare.compare(r.tx)
	if err != nil {
		return err
	}
	r.hosts = labelledHosts(difference.Existing)
	located := r.Workloads.Locate(r.hosts, r.sites, names)
	for _, machine := range machines {
		// Units never move, so a second machine for this name would stand idle.
		if name := machine.BundleName; machine.Label == "" && len(r.hosts[name]) == 0 && slices.Contains(located[name], machine.Key.ID) {
			return domain.Conflictf("machine %s was added by deploy as the bundle's machine %q, and has no label; to give it that one, add --map-machines %[2]s=%[1]s", machine.Key.ID, name)
		}
	}
	return nil
}

// mappedHosts returns what --map-machines says. alive has a key for each machine that is.
func (r *bundleRun) mappedHosts(alive map[domain.MachineID]string) (declaration.Hosts, error) {
	hosts, options, groups := declaration.Hosts{}, r.Declare.Options, r.Declare.Declaration.Machines
	for _, id := range slices.SortedFunc(maps.Keys(options.Adopt), domain.MachineID.Compare) {
		label := options.Adopt[id]
		switch _, found := alive[id]; {
		case !found:
			return nil, domain.NotFoundf("--map-machines names machine %s, which does not exist or is being removed", id)
		case !slices.ContainsFunc(groups, func(g declaration.Group) bool { return g.Label == label }):
			return nil, domain.NotValidf(`--map-machines names %.64q, which is not under the bundle's "machines"`, label)
		case len(hosts[label]) > 0:
			return nil, domain.NotValidf("--map-machines makes the bundle's machine %s both %s and %s", label, hosts[label][0], id)
		}
		hosts[label] = []domain.MachineID{id}
	}
	for _, group := range groups {
		id := domain.MachineID(group.Label)
		if _, found := alive[id]; found && options.AdoptByNumber && len(hosts[group.Label]) == 0 && options.Adopt[id] == "" {
			hosts[group.Label] = []domain.MachineID{id}
		}
	}
	return hosts, nil
}

func isDeclared(entry declaration.Entry) bool {
	return entry.Fate != declaration.Removed && entry.Fate != declaration.Surplus
}

func labelledHosts(entries []declaration.Entry) declaration.Hosts {
	hosts := declaration.Hosts{}
	for _, entry := range entries {
		if isDeclared(entry) && !entry.ID.IsContainer() {
			hosts[entry.Label] = append(hosts[entry.Label], entry.ID)
		}
	}
	return hosts
}

func (r *bundleRun) addUnits() error {
	seats, err := r.Workloads.Seat(r.hosts, r.sites)
	if err != nil {
		return err
	}
	if r.Labelled {
		err = r.declareMachines()
	} else {
		err = r.addMachines(seats)
	}
	if err != nil {
		return err
	}
	ordered, err := r.Workloads.InPlacementOrder()
	for _, wanted := range ordered {
		if err := r.fillSeats(wanted, seats); err != nil {
			return About("application "+string(wanted.Name), err)
		}
	}
	return err
}

// fitted returns a group whose new machines can run the units that are placed on them.
func (r *bundleRun) fitted(group declaration.Group) (declaration.Group, error) {
	agents, err := r.tx.Arches()
	if err != nil {
		return group, err
	}
	group.Containers = slices.Clone(group.Containers)
	for _, wanted := range r.Workloads.Applications {
		targets := lists.Filter(wanted.To, func(t declaration.Target) bool { return t.Machine == group.Label })
		if len(targets) == 0 {
			continue
		}
		_, application, definition, err := r.tx.openApplication(r.key(wanted.Name))
		if err != nil {
			return group, err
		}
		if slices.ContainsFunc(targets, func(t declaration.Target) bool { return !t.Container }) {
			group.Base = cmp.Or(group.Base, application.Base)
		}
		shapes := []*declaration.Group{&group}
		if i := slices.IndexFunc(group.Containers, func(g declaration.Group) bool { return g.Label == string(wanted.Name) }); i >= 0 {
			group.Containers[i].Base = cmp.Or(group.Containers[i].Base, application.Base)
			shapes = append(shapes, &group.Containers[i])
		}
		for _, shape := range shapes {
			inherited := domain.Inherit(shape.Constraints, r.info.Model.Constraints, shape.Placement)
			if len(shape.Placements) > 0 {
				// Each entry of the list decides for itself which of the other keys it inherits.
				inherited = shape.Constraints.Over(inherited.Only("arch", "spaces"))
			}
			if shape.Constraints, err = inherited.WithSpaces(application.Bindings.Demanded(r.info.Cloud)...); err != nil {
				return group, domain.NotValidf("the bindings of %s conflict with the constraints of machine %s: %v", wanted.Name, group.Label, err)
			}
		}
		if group.Constraints, err = domain.LimitArch(group.Constraints, definition, application.Base, agents); err != nil {
			return group, err
		}
	}
	return group, nil
}

func (r *bundleRun) declareMachines() (err error) {
	command := r.Declare
	command.Declaration.Machines = slices.Clone(command.Declaration.Machines)
	for i, group := range command.Declaration.Machines {
		if command.Declaration.Machines[i], err = r.fitted(group); err != nil {
			return err
		}
	}
	withApplications := r.done.Declared.Removals
	if r.done.Declared, err = command.apply(r.tx); err != nil {
		return err
	}
	r.done.Declared.Removals = append(withApplications, r.done.Declared.Removals...)
	r.hosts = labelledHosts(r.done.Declared.Machines)
	for _, entry := range r.done.Declared.Machines {
		if entry.Fate == declaration.Added && !entry.ID.IsContainer() {
			machine, err := r.tx.Machine(domain.MachineKey{Model: command.Model, ID: entry.ID})
			if err != nil {
				return err
			}
			r.done.Hosts = append(r.done.Hosts, machine)
		}
	}
	return nil
}

// addMachines comes before any unit is added, so that in an empty model the bundle's machines get their own numbers.
func (r *bundleRun) addMachines(seats declaration.Seats) error {
	for _, group := range r.Declare.Declaration.Machines {
		if len(r.hosts[group.Label]) == 0 && seats.Needs(group.Label) {
			if err := r.addMachine(group); err != nil {
				return About("machine "+group.Label+" of the bundle", err)
			}
		}
	}
	return nil
}

func (r *bundleRun) addMachine(group declaration.Group) error {
	if r.info.Cloud.Description.Traits.EnrolledHosts {
		return domain.NotValidf(`a manual cloud has no spare machines; add hosts with "muster add-machine ssh:user@host", and name them with --map-machines`)
	}
	group, err := r.fitted(group)
	if err != nil {
		return err
	}
	added, err := AddMachines{Model: r.Declare.Model, Count: 1, Base: group.Base, Constraints: group.Constraints, Placement: group.Placement}.apply(r.tx)
	if err != nil {
		return err
	}
	machine := added.Like
	machine.BundleName, r.hosts[group.Label] = group.Label, added.IDs
	r.recordMachine(machine, "as the bundle's machine "+group.Label)
	return r.tx.putMachine(machine)
}

func (r *bundleRun) recordMachine(machine domain.Machine, detail string) {
	r.record(declaration.Add, declaration.OfMachine, machine.Key.ID, detail)
	if !machine.Key.ID.IsContainer() {
		r.done.Hosts = append(r.done.Hosts, machine)
	}
}

func (r *bundleRun) fillSeats(wanted declaration.Application, seats declaration.Seats) error {
	_, application, definition, err := r.tx.openApplication(r.key(wanted.Name))
	switch has := len(r.sites[wanted.Name]); {
	case err != nil:
		return err
	case definition.Subordinate && wanted.Units > 0:
		return domain.NotValidf("charm %q is a subordinate, which gets its units through its relations; leave out num_units and to", definition.Name)
	case has > wanted.Units:
		r.notef("%s has more units (%d) than the file declares (%d), and keeps them; remove-unit removes one", wanted.Name, has, wanted.Units)
	}
	placer := unitPlacer{tx: r.tx, info: r.info, definition: definition, application: application, force: r.Force}
	if placer.subordinates, err = r.tx.subordinateCharms(application.Key); err != nil {
		return err
	}
	for i, seat := range seats[wanted.Name] {
		if seat.Machine != "" {
			continue
		}
		added, err := placer.addUnits(1, []placement.Directive{r.directive(wanted.Name, seat.Target, seats)})
		if err != nil {
			return err
		}
		unit := added.Units[0]
		for _, machine := range added.Machines {
			r.recordMachine(machine, "for "+string(unit.Name))
		}
		r.record(declaration.Add, declaration.OfUnit, unit.Name, "on machine "+string(unit.Machine))
		seats[wanted.Name][i].Machine = unit.Machine
	}
	return nil
}

// directive returns the placement of a missing unit. A container that apply has labelled for the application is used before one is added.
func (r *bundleRun) directive(name domain.ApplicationName, target declaration.Target, seats declaration.Seats) placement.Directive {
	place := seats.Choose(name, target, r.hosts)
	if target.Container {
		spare, found := lists.Find(r.done.Declared.Machines, func(entry declaration.Entry) bool {
			return isDeclared(entry) && place != "" && entry.ID.Host() == place && entry.Label == string(name) &&
				!slices.ContainsFunc(seats[name], func(seat declaration.Seat) bool { return seat.Machine == entry.ID })
		})
		if !found {
			return placement.Directive{Kind: placement.Container, Value: string(place)}
		}
		place = spare.ID
	}
	if place == "" {
		return placement.Directive{}
	}
	return placement.Directive{Kind: placement.Machine, Value: string(place)}
}

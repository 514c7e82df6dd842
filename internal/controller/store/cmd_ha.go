package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// EnableHA records the controllers that are missing. It counts records, not
// running machines, so repeating it adds nothing.
type EnableHA struct {
	// Count of 0 means the present count, rounded up to odd and at least 3.
	Count       int                   `json:"count,omitempty"`
	Constraints constraints.Value     `json:"constraints,omitzero"`
	Placements  []placement.Directive `json:"placements,omitempty"`
}

// HAChanges is what EnableHA did.
type HAChanges struct {
	Maintained    []domain.MachineID `json:"maintained,omitempty"`
	Added         []domain.Machine   `json:"added,omitempty"`
	Converted     []domain.MachineID `json:"converted,omitempty"`
	Reconstrained []domain.MachineID `json:"reconstrained,omitempty"`
}

func (c EnableHA) apply(tx *tx) (changes HAChanges, err error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return changes, err
	}
	info, err := tx.openModel(controllers.Cluster.ControllerModel)
	if err != nil {
		return changes, err
	}
	wanted := controllers.Wanted()
	missing, err := missingControllers(c.Count, len(wanted))
	if err != nil {
		return changes, err
	}
	placements, err := unmetPlacements(c.Placements, wanted, missing)
	if err != nil {
		return changes, err
	}
	for _, machine := range wanted {
		changes.Maintained = append(changes.Maintained, machine.Key.ID)
		changed, err := tx.changeConstraints(machine, c.constraintsAt(tx, info.Cloud, machine.Placement))
		if err != nil {
			return changes, err
		}
		if changed {
			changes.Reconstrained = append(changes.Reconstrained, machine.Key.ID)
		}
	}
	for i := range missing {
		var to placement.Directive
		if i < len(placements) {
			to = placements[i]
		}
		if to.Kind == placement.Machine {
			id := domain.MachineID(to.Value)
			changes.Converted = append(changes.Converted, id)
			err = tx.convert(info.Cluster, id)
		} else {
			var added domain.Machine
			added, err = tx.addController(info, wanted[0].Machine, c.constraintsAt(tx, info.Cloud, to), to, domain.Role{})
			changes.Added = append(changes.Added, added)
		}
		if err != nil {
			return changes, err
		}
	}
	return changes, nil
}

// constraintsAt returns which of the command's constraints hold for a controller
// with a placement. From format 2 a named host outranks them, as it does inherited
// ones, so that they can choose the hosts of the other controllers. Where a host
// only runs the instance, as an LXD cluster member does, they still size it.
func (c EnableHA) constraintsAt(tx *tx, cloud domain.Cloud, to placement.Directive) constraints.Value {
	switch {
	case !to.NamesHost() || !tx.atFormat(2):
		return c.Constraints
	case cloud.Description.Traits.SizedOnHost:
		return c.Constraints.Without("zones", "arch")
	default:
		return domain.Inherit(constraints.Value{}, c.Constraints, to)
	}
}

func missingControllers(asked, present int) (int, error) {
	switch {
	case present == 0:
		return 0, domain.Conflictf("there is no controller to copy")
	case asked == 0:
		return max(present+1-present%2, 3) - present, nil
	case asked < 0 || asked > domain.MaxVoters || asked%2 == 0:
		return 0, domain.NotValidf("cannot have %d controllers: the number must be odd, and from 1 to %d", asked, domain.MaxVoters)
	case asked < present:
		return 0, domain.Conflictf("cannot go down to %d controllers from %d: choose which are to go with remove-machine", asked, present)
	default:
		return asked - present, nil
	}
}

// unmetPlacements drops the directives that existing controllers meet, so that
// a repeated command finds nothing left to do. A zone can hold many, so it
// counts as met only while there are more directives than missing controllers.
func unmetPlacements(placements []placement.Directive, wanted []domain.Controller, missing int) ([]placement.Directive, error) {
	var unmet []placement.Directive
	for i, to := range placements {
		switch {
		case to.Kind == placement.Container || to.Kind == placement.Machine && domain.MachineID(to.Value).IsContainer():
			return nil, domain.NotValidf("cannot place a controller on %s: a container cannot be a controller", to)
		case to.Kind != placement.Zone && slices.Contains(placements[:i], to):
			return nil, domain.NotValidf("placement %s is given twice", to)
		case to.Kind == placement.Zone || !slices.ContainsFunc(wanted, func(m domain.Controller) bool { return meets(m, to) }):
			unmet = append(unmet, to)
		}
	}
	for _, machine := range wanted {
		i := slices.IndexFunc(unmet, func(to placement.Directive) bool { return meets(machine, to) })
		if i >= 0 && len(unmet) > missing {
			unmet = slices.Delete(unmet, i, i+1)
		}
	}
	if len(unmet) > missing {
		return nil, domain.Conflictf("placement %s is left over: there are %d controllers and %d to add (raise -n for more)",
			unmet[missing], len(wanted), missing)
	}
	return unmet, nil
}

func meets(machine domain.Controller, to placement.Directive) bool {
	instance := machine.Attempt.Instance
	switch {
	case machine.Placement == to:
		return true
	case to.Kind == placement.Machine:
		return string(machine.Key.ID) == to.Value
	case to.Kind == placement.Zone:
		return machine.Attempt.Zone() == to.Value
	case to.NamesHost():
		return instance.ID != "" && constraints.Check(plugins.Spec{Placement: to.Plugin()}, nil, instance) == nil
	default:
		return false
	}
}

// changeConstraints gives new constraints to a controller that has no instance yet.
func (tx *tx) changeConstraints(controller domain.Controller, wanted constraints.Value) (bool, error) {
	machine := controller.Machine
	if wanted.IsZero() || controller.Attempt.Instance.ID != "" || machine.EverStarted() {
		return false, nil
	}
	machine.Constraints = wanted.Over(machine.Constraints)
	if err := tx.checkChanged(&machine); err != nil || machine.Constraints.Equal(controller.Constraints) {
		return false, err
	}
	return true, tx.startOver(machine)
}

// addController records a new controller machine with the base and constraints of the first.
func (tx *tx) addController(info ModelContext, first domain.Machine, own constraints.Value, to placement.Directive, role domain.Role) (domain.Machine, error) {
	machine := domain.Machine{
		Cloud:       info.Model.Cloud,
		Base:        first.Base,
		Constraints: domain.Inherit(own, first.Constraints, to),
		Placement:   to,
		Controller:  &role,
	}
	if err := tx.checkChanged(&machine); err != nil {
		return machine, err
	}
	return tx.addMachine(info.Model.UUID, "", machine)
}

// convert gives an existing machine the controller role.
func (tx *tx) convert(cluster domain.Cluster, id domain.MachineID) error {
	provisioning, err := tx.Provisioning(domain.MachineKey{Model: cluster.ControllerModel, ID: id})
	if err != nil {
		return err
	}
	machine := provisioning.Machine
	switch {
	case machine == nil:
		return domain.NotFoundf("machine %s not found", id)
	case machine.Life != domain.Alive:
		return domain.Conflictf("machine %s is being removed", id)
	case machine.Adopted != "":
		return domain.Conflictf("machine %s cannot be a controller: it was adopted, so ending the cluster could not stop it", id)
	case machine.Controller != nil:
		return domain.Conflictf("machine %s is standing in for a controller, or ceasing to be one; try again when that is over", id)
	}
	machine.Controller = &domain.Role{}
	attempt, _ := provisioning.Current()
	if attempt.Instance.ID == "" {
		before := machine.Constraints
		if machine.Constraints, err = withControllerSpaces(before, cluster); err != nil {
			return err
		}
		if !machine.Constraints.Equal(before) {
			return tx.startOver(*machine)
		}
		return tx.putMachine(*machine)
	}
	for _, space := range []string{cluster.Config.HASpace(), cluster.Config.MgmtSpace()} {
		attached := func(device plugins.Interface) bool { return device.Space == space }
		if space != "" && !slices.ContainsFunc(attempt.Instance.Interfaces, attached) {
			return domain.Conflictf("machine %s cannot be a controller: it is not in space %q", id, space)
		}
	}
	return tx.putMachine(*machine)
}

func withControllerSpaces(value constraints.Value, cluster domain.Cluster) (constraints.Value, error) {
	value, err := value.WithSpaces(cluster.Config.HASpace(), cluster.Config.MgmtSpace())
	if err != nil {
		return value, domain.NotValidf("controllers need juju-ha-space and juju-mgmt-space: %v", err)
	}
	return value, nil
}

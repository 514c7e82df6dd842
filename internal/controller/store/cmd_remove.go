package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// RemoveMachines makes machines dying: all that it names, or none.
type RemoveMachines struct {
	Model        domain.ModelUUID   `json:"model"`
	IDs          []domain.MachineID `json:"ids"`
	Force        bool               `json:"force,omitempty"`
	KeepInstance bool               `json:"keep-instance,omitempty"`
	// Release gives adopted instances back too.
	Release bool `json:"release,omitempty"`
	// Unreachable are the members that do not answer just now.
	Unreachable []domain.MemberID `json:"unreachable,omitempty"`
	// Down are the machines whose agents are down, so that their nodes are quarantined. It needs format 2.
	Down []domain.MachineID `json:"down,omitempty"`
}

// Removal is one machine that is to go.
type Removal struct {
	ID       domain.MachineID   `json:"id"`
	Instance plugins.InstanceID `json:"instance,omitempty"`
	Name     string             `json:"name,omitempty"`
	// Started means that the instance may hold something worth keeping.
	Started      bool `json:"started,omitempty"`
	Controller   bool `json:"controller,omitempty"`
	KeepInstance bool `json:"keep-instance,omitempty"`
	// Already means that the command changed nothing about it.
	Already bool `json:"already,omitempty"`
	// Units go with it.
	Units []domain.UnitName `json:"units,omitempty"`
	// Quarantine is nil unless the machine is down, and its node is released.
	Quarantine *AutomaticQuarantine `json:"quarantine,omitempty"`
}

func (c RemoveMachines) apply(tx *tx) ([]Removal, error) {
	if len(c.IDs) == 0 {
		return nil, domain.NotValidf("no machines to remove")
	}
	if c.Release && c.KeepInstance {
		return nil, domain.NotValidf("an instance cannot be both released and kept")
	}
	if err := tx.checkMayWipe(keysIn(c.Model, c.IDs)...); err != nil {
		return nil, err
	}
	if !c.Force {
		if err := c.checkNoAliveUnits(tx); err != nil {
			return nil, err
		}
	}
	var removals []Removal
	var lostControllers []domain.MachineID
	ids, err := c.withContainers(tx)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		if machine.WantsRole() {
			lostControllers = append(lostControllers, id)
		}
		removal, err := c.remove(tx, machine)
		if err == nil {
			err = c.quarantineIfDown(tx, machine, &removal)
		}
		if err != nil {
			return nil, err
		}
		removals = append(removals, removal)
	}
	if len(lostControllers) == 0 {
		return removals, nil
	}
	return removals, c.checkSurvivors(tx, lostControllers)
}

// withContainers returns the ids in order, with the containers that must go
// with their hosts. Only force takes a container that was not named.
func (c RemoveMachines) withContainers(tx *tx) ([]domain.MachineID, error) {
	ids := slices.Clone(c.IDs)
	for _, id := range c.IDs {
		containers, err := tx.Containers(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		var unnamed []domain.MachineID
		for _, container := range containers {
			if container.Life != domain.Dead && !slices.Contains(c.IDs, container.Key.ID) && (c.Force || container.Life == domain.Alive) {
				unnamed = append(unnamed, container.Key.ID)
			}
		}
		if len(unnamed) > 0 && !c.Force {
			return nil, domain.Conflictf("cannot remove machine %s: it hosts %s (--force removes containers too)", id, domain.JoinIDs(unnamed))
		}
		ids = append(ids, unnamed...)
	}
	slices.SortFunc(ids, domain.MachineID.Compare)
	return slices.Compact(ids), nil
}

func (c RemoveMachines) remove(tx *tx, machine domain.Machine) (Removal, error) {
	attempt, err := tx.attemptOrZero(machine.Claim)
	if err != nil {
		return Removal{}, err
	}
	if err := c.checkNotTooLateToKeep(machine, attempt); err != nil {
		return Removal{}, err
	}
	adopted, tenure := machine.Adopted != "", attempt.Tenure
	if adopted {
		if tenure, err = c.settleTenure(tx, machine, attempt); err != nil {
			return Removal{}, err
		}
	}
	spared := tenure == plugins.Adopted
	released := machine.Life == domain.Dead && !attempt.Phase.Open() && attempt.Phase != domain.Kept
	keptBefore := machine.KeepInstance && attempt.Instance.ID == ""
	if c.KeepInstance && released && !spared && !keptBefore {
		return Removal{}, domain.Conflictf("too late to keep the instance of machine %s: it is being released", machine.Key.ID)
	}
	tenureChanged := attempt.Claim != "" && tenure != attempt.Tenure
	beingRemoved := machine.Life != domain.Alive && !machine.Held
	addsFlag := c.Force && !machine.Forced || c.KeepInstance && !machine.KeepInstance
	already := beingRemoved && !addsFlag && !tenureChanged
	if machine.Life == domain.Alive {
		machine.Life = domain.Dying
	}
	machine.Forced, machine.Held = machine.Forced || c.Force, false
	machine.KeepInstance = machine.KeepInstance || c.KeepInstance
	keeps := machine.KeepInstance
	if released && attempt.Instance.ID != "" && tx.atFormat(2) {
		// An instance that turned up only after its attempt was given up is released all the same.
		keeps = false
	}
	if err := tx.putMachine(machine); err != nil {
		return Removal{}, err
	}
	units, err := c.takeUnits(tx, machine.Key)
	return Removal{
		ID: machine.Key.ID, Instance: attempt.Instance.ID, Name: attempt.Instance.Name, Started: machine.EverStarted() || adopted,
		Controller: machine.Controller != nil, KeepInstance: keeps || spared, Units: units,
		Already: already && (!c.Force || len(units) == 0),
	}, err
}

// settleTenure records whether an adopted machine's instance is to be released.
// This is the only place where one is surrendered.
func (c RemoveMachines) settleTenure(tx *tx, machine domain.Machine, current domain.Attempt) (plugins.Tenure, error) {
	if current.Instance.ID == "" || !current.Phase.Open() {
		surrendered, err := tx.exists(`SELECT 1 FROM attempt WHERE model = ? AND machine = ? AND record ->> '$.tenure' = ?`,
			machine.Key.Model, machine.Key.ID, plugins.Surrendered)
		switch {
		case err != nil || surrendered:
			return plugins.Surrendered, err
		case c.Release:
			return "", domain.Conflictf("cannot release the node of machine %s: muster does not manage it, or is already giving it up; release it in the cloud yourself", machine.Key.ID)
		}
		return plugins.Adopted, nil
	}
	settled := current
	switch {
	case c.Release && machine.KeepInstance:
		return "", domain.Conflictf("cannot release the node of machine %s: it is being removed with --keep-instance", machine.Key.ID)
	case c.Release:
		settled.Tenure = plugins.Surrendered
	case c.KeepInstance, machine.Held:
		// An order from before a restore may be out of date.
		settled.Tenure = plugins.Adopted
	}
	return settled.Tenure, tx.replaceAttempt(current, settled)
}

// checkSurvivors refuses a removal that leaves no controller able to carry on.
// No flag overrides it: destroy-controller is for that.
func (c RemoveMachines) checkSurvivors(tx *tx, lost []domain.MachineID) error {
	controllers, err := tx.Controllers()
	if err != nil {
		return err
	}
	if controllers.Cluster.Destroying {
		return domain.Conflictf("the controller is being destroyed")
	}
	for _, machine := range controllers.Machines {
		if machine.WantsRole() && controllers.Membership.Has(machine.Member()) && !slices.Contains(c.Unreachable, machine.Member()) {
			return nil
		}
	}
	what := "machine " + domain.JoinIDs(lost) + ": it is the last healthy controller"
	if len(lost) > 1 {
		what = "machines " + domain.JoinIDs(lost) + ": they include the last healthy controller"
	}
	return domain.Conflictf("cannot remove %s (destroy-controller removes everything)", what)
}

// ReapController ends the role of a machine that raft has dropped or never
// had, and marks it dead if it is dying. One that left to be reprovisioned is wiped instead.
type ReapController struct {
	Machine domain.MachineKey `json:"machine"`
}

// endRole takes the controller role from a record that the caller is to save.
func (tx *tx) endRole(machine *domain.Machine) {
	machine.Controller, machine.FormerController = nil, tx.atFormat(2)
}

func (c ReapController) apply(tx *tx) (Done, error) {
	machine, err := tx.Machine(c.Machine)
	if err != nil {
		return Done{}, err
	}
	membership, err := tx.Membership()
	if err != nil {
		return Done{}, err
	}
	if machine.Controller == nil || machine.WantsRole() || membership.Has(machine.Member()) {
		return Done{}, domain.Conflictf("machine %s is not a departed controller", c.Machine.ID)
	}
	if err := tx.retire(machine.Member()); err != nil {
		return Done{}, err
	}
	if machine.AwaitsWipe() {
		return Done{}, tx.wipe(machine)
	}
	tx.endRole(&machine)
	tx.noteChange(Controllers())
	if machine.Life == domain.Dying {
		if tx.atFormat(2) {
			// The role ends even if the machine has yet to wait for its units.
			if err := tx.putMachine(machine); err != nil {
				return Done{}, err
			}
		}
		return Done{}, tx.markDead(machine)
	}
	return Done{}, tx.putMachine(machine)
}

// ReapMachines marks dead those of the machines that are dying and no controller.
type ReapMachines struct {
	Machines []domain.MachineKey `json:"machines"`
}

func (c ReapMachines) apply(tx *tx) (Done, error) {
	for _, key := range c.Machines {
		machine, err := tx.Machine(key)
		if err == nil && machine.Life == domain.Dying && machine.Controller == nil {
			err = tx.markDead(machine)
		}
		if err != nil && !domain.IsNotFound(err) {
			return Done{}, err
		}
	}
	return Done{}, nil
}

// markDead leaves a machine dying while it has units, or its agent has containers to release.
func (tx *tx) markDead(machine domain.Machine) error {
	if waits, err := tx.awaitUnits(machine.Key); waits || err != nil {
		return err
	}
	if waits, err := tx.awaitContainers(machine); waits || err != nil {
		return err
	}
	machine.Life, machine.Since = domain.Dead, tx.now
	if err := tx.putMachine(machine); err != nil || !machine.Key.ID.IsContainer() {
		return err
	}
	return tx.removeIfEmpty(machine.Key)
}

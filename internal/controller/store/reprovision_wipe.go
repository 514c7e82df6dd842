package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file carries out an order to reprovision a machine, once reprovision_check.go has allowed it.

// AwaitedBy returns the machine that has released a node in order to take it again, if there is one.
func (r Reader) AwaitedBy(cloud domain.CloudName, node plugins.InstanceID) (_ domain.MachineKey, awaited bool, _ error) {
	machines, err := workloadRecords[domain.Machine](r, `SELECT record FROM machine WHERE record ->> '$.reprovisioning.from.ID' = ?`, node)
	machine, found := lists.Find(machines, func(m domain.Machine) bool {
		return m.Cloud == cloud && m.Life == domain.Alive && m.Reprovisioning.SameNode() == node
	})
	return machine.Key, found, err
}

// checkNotAwaited refuses a claim on the node that another machine is about to take again.
func (tx *tx) checkNotAwaited(cloud domain.CloudName, event domain.Event) error {
	owner, awaited, err := tx.AwaitedBy(cloud, plugins.InstanceID(event.Candidate.ID))
	if awaited && owner != event.Machine && !event.Candidate.Create {
		return domain.Conflictf("another machine is being reprovisioned on that node")
	}
	return err
}

// beginReprovisioning saves a machine that has its order. It is wiped at once, unless it must first leave raft.
func (tx *tx) beginReprovisioning(machine domain.Machine) error {
	if machine.Controller == nil {
		return tx.wipe(machine)
	}
	controllers, err := tx.Controllers()
	if err != nil {
		return err
	}
	self, _ := controllers.ByID(machine.Key.ID)
	if standIn, found := controllers.StandInFor(self); found {
		// The two count as one only for as long as the original is wanted.
		if _, err := (SettleReplacement{Replacement: standIn.Key.ID}).apply(tx); err != nil {
			return err
		}
		settled, err := tx.Machine(machine.Key)
		if err != nil {
			return err
		}
		machine.Controller = settled.Controller
	}
	if !machine.Started() {
		return tx.wipe(machine)
	}
	return tx.putMachine(machine)
}

// callOffWipe withdraws the order of a controller that has yet to be wiped.
func (tx *tx) callOffWipe(machine domain.Machine) error {
	if machine.Reprovisioning == nil || !machine.Started() {
		return nil
	}
	machine.Reprovisioning = nil
	return tx.putMachine(machine)
}

// callOffWipes is for a new generation, whose records cannot say what became of such an order.
func (tx *tx) callOffWipes() error {
	machines, err := tx.machines(`SELECT record FROM machine WHERE controller`)
	for _, machine := range machines {
		err = stderrors.Join(err, tx.callOffWipe(machine))
	}
	return err
}

// wipe detaches a machine from its attempt, which ends its agent's right to speak for it.
// The provisioner then releases the instance, and makes a new attempt.
func (tx *tx) wipe(machine domain.Machine) error {
	if err := tx.startOver(machine.Wiped(tx.now)); err != nil {
		return err
	}
	if err := tx.uninstallUnitsOn(machine.Key); err != nil {
		return err
	}
	ids, err := tx.ContainerIDs(machine.Key)
	for _, id := range ids {
		err = stderrors.Join(err, tx.wipeWithHost(domain.MachineKey{Model: machine.Key.Model, ID: id}))
	}
	return err
}

// wipeWithHost forgets a container's instances, which go with its host's disks. The
// new host makes it again, unless it was being removed.
func (tx *tx) wipeWithHost(key domain.MachineKey) error {
	before, err := tx.Provisioning(key)
	if err != nil {
		return err
	}
	after := domain.Provisioning{Key: key}
	if before.Machine != nil && before.Machine.Life == domain.Alive {
		after.Machine = before.Machine
	}
	if err := tx.replaceProvisioning(before, after); err != nil || after.Machine == nil {
		return err
	}
	container := *after.Machine
	if container.Started() {
		container.Reprovisioning = &domain.Reprovisioning{Replaces: container.Claim, FormerBase: container.Base}
	}
	return stderrors.Join(tx.startOver(container.Wiped(tx.now)), tx.uninstallUnitsOn(key))
}

// uninstallUnitsOn leaves a machine's units as they were before an agent took them on. They depart
// from their relations now, so that nothing is sent to an address that may soon be another's.
func (tx *tx) uninstallUnitsOn(machine domain.MachineKey) error {
	units, err := tx.UnitsOn(machine)
	if err != nil {
		return err
	}
	for _, unit := range units {
		if unit.Incarnation == "" {
			continue
		}
		if err := tx.uninstallUnit(unit); err != nil {
			return err
		}
	}
	return nil
}

func (tx *tx) uninstallUnit(unit domain.Unit) error {
	for _, held := range unit.Tasks {
		if held.Status == domain.TaskPending {
			continue
		}
		task, err := tx.Task(unit.Key.Model, held.ID)
		if err != nil {
			return err
		}
		task.Status, task.Reason = domain.TaskFailed, "the unit's machine was reprovisioned while the task ran"
		if err := tx.updateTask(unit.Key.Model, task); err != nil {
			return err
		}
	}
	before, err := tx.Unit(unit.Key)
	if err != nil {
		return err
	}
	if err := tx.inEachRelation(before, tx.leaveRelation); err != nil {
		return err
	}
	return tx.replaceUnit(before, before.Afresh("", tx.now))
}

// checkNotTooLateToKeep refuses to keep the instance of a machine that has given one up and has no other.
func (c RemoveMachines) checkNotTooLateToKeep(machine domain.Machine, current domain.Attempt) error {
	if c.KeepInstance && machine.BeingReinstalled() && current.Instance.ID == "" {
		return domain.Conflictf("too late to keep the instance of machine %s: it is being reprovisioned, which gave that instance up", machine.Key.ID)
	}
	return nil
}

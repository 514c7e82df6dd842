package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// LockMachines locks or unlocks machines: all that it names, or none. It returns those that it changed.
type LockMachines struct {
	Model  domain.ModelUUID   `json:"model"`
	IDs    []domain.MachineID `json:"ids"`
	Unlock bool               `json:"unlock,omitempty"`
}

func (c LockMachines) apply(tx *tx) (changed []domain.MachineID, _ error) {
	if len(c.IDs) == 0 {
		return nil, domain.NotValidf("no machines given")
	}
	if _, err := tx.openModel(c.Model); err != nil {
		return nil, err
	}
	for _, id := range slices.SortedFunc(slices.Values(c.IDs), domain.MachineID.Compare) {
		machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		if machine.Locked == !c.Unlock {
			continue
		}
		if machine.Locked = !c.Unlock; machine.Locked {
			if err := tx.checkLockable(machine); err != nil {
				return nil, err
			}
		}
		if err := tx.putMachine(machine); err != nil {
			return nil, err
		}
		if err := tx.wantLockMark(domain.MachineKey{Model: c.Model, ID: cmp.Or(id.Host(), id)}); err != nil {
			return nil, err
		}
		changed = append(changed, id)
	}
	return changed, nil
}

// checkLockable refuses a lock that would promise what it cannot keep.
func (tx *tx) checkLockable(machine domain.Machine) (err error) {
	host := machine
	if machine.Key.ID.IsContainer() {
		if host, err = tx.Machine(machine.Key.Host()); err != nil {
			return err
		}
	}
	for _, m := range []domain.Machine{machine, host} {
		if m.Life != domain.Alive {
			return domain.Conflictf("too late to lock machine %s: machine %s is being removed", machine.Key.ID, m.Key.ID)
		}
		if m.Reprovisioning != nil {
			return domain.Conflictf("machine %s is being reprovisioned; lock machine %s once that has finished", m.Key.ID, machine.Key.ID)
		}
	}
	return nil
}

func (c LockMachines) audit(_ []domain.MachineID, _ int) AuditAction {
	action := AuditAction{Action: "lock-machine", Model: c.Model, Machines: c.IDs}
	if c.Unlock {
		action.Action = "unlock-machine"
	}
	return action
}

// LockedMachines returns the locked machines of every model, in order.
func (r Reader) LockedMachines() ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE record ->> '$.locked'`)
}

// CheckNoLocks refuses the destruction of a cluster that has a locked machine.
func (r Reader) CheckNoLocks() error {
	locked, err := r.LockedMachines()
	if err != nil {
		return err
	}
	return r.refuseLocked(locked)
}

// checkMayWipe refuses machines of which any is locked, or hosts a locked container.
func (r Reader) checkMayWipe(keys ...domain.MachineKey) error {
	locked, err := r.lockedWithin(keys...)
	if err != nil {
		return err
	}
	return r.refuseLocked(locked)
}

// lockedWithin returns, in order, those of some machines and of their containers that are locked.
func (r Reader) lockedWithin(keys ...domain.MachineKey) (locked []domain.Machine, _ error) {
	for _, key := range keys {
		// "0" is the character after "/", and no id has one that comes before it.
		found, err := r.machines(`SELECT record FROM machine WHERE model = ?1 AND id >= ?2 AND id < ?2 || '0' AND record ->> '$.locked'`, key.Model, key.ID)
		if err != nil {
			return nil, err
		}
		locked = append(locked, found...)
	}
	slices.SortFunc(locked, func(a, b domain.Machine) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(locked, func(a, b domain.Machine) bool { return a.Key == b.Key }), nil
}

// refuseLocked names each model's locked machines. It returns nil if there are none.
func (r Reader) refuseLocked(locked []domain.Machine) error {
	if len(locked) == 0 {
		return nil
	}
	models, err := r.Models()
	if err != nil {
		return err
	}
	var reasons []string
	for _, model := range models {
		if own := lists.Filter(locked, func(m domain.Machine) bool { return m.Key.Model == model.UUID }); len(own) > 0 {
			reasons = append(reasons, domain.ExplainLocks(model.Name, idsOf(own)))
		}
	}
	return domain.Conflictf("%s", strings.Join(reasons, "; "))
}

func keysIn(model domain.ModelUUID, ids []domain.MachineID) []domain.MachineKey {
	return lists.Map(ids, func(id domain.MachineID) domain.MachineKey { return domain.MachineKey{Model: model, ID: id} })
}

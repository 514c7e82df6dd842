package store

import (
	"errors"
	"net/netip"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

// Recovery carries on from a surviving controller's state.
type Recovery struct {
	// Claim names the survivor.
	Claim plugins.Claim `json:"claim"`
	// Interfaces, if any, replace those on record.
	Interfaces []plugins.Interface `json:"interfaces,omitempty"`
	// Misreported is what the cloud shows in their place, if an operator gave them.
	Misreported []netip.Addr `json:"misreported,omitempty"`
	// Skip is how many machine numbers were used beyond this copy of the state.
	Skip int `json:"skip,omitempty"`
}

// keepSurvivor calls off any removal of the survivor: it is all there is.
func (c Recovery) keepSurvivor(tx *tx, old domain.Controllers, member domain.MemberID) (domain.MachineKey, error) {
	machine, attempt, err := tx.Holder(c.Claim)
	if err != nil {
		return machine.Key, err
	}
	if machine.Controller == nil {
		return machine.Key, domain.Conflictf("machine %s is not a controller in its own copy of the state", machine.Key.ID)
	}
	moved := attempt
	if len(c.Interfaces) > 0 {
		moved.Instance.Interfaces, moved.Misreported = c.Interfaces, c.Misreported
	}
	address, err := domain.ChoosePeerAddress(moved.Instance, old.Cluster.Settings().HASpace, machine.Controller.PeerAddress, true)
	if err != nil {
		return machine.Key, domain.Conflictf("machine %s: %v", machine.Key.ID, err)
	}
	machine.Life, machine.Forced, machine.KeepInstance = domain.Alive, false, false
	machine.Controller = &domain.Role{Member: member, PeerAddress: address}
	return machine.Key, errors.Join(tx.putMachine(machine), tx.replaceAttempt(attempt, moved), tx.skipNumbers(max(c.Skip, 0)))
}

// holdBooting keeps a timeout from wiping a machine that started after a
// survivor's log ends. Its agent lifts the hold by reporting in.
func (tx *tx) holdBooting() (held []domain.MachineKey, err error) {
	machines, err := tx.machines(`SELECT machine.record FROM machine JOIN attempt ON attempt.claim = machine.record ->> '$.claim'
		WHERE machine.life = ? AND attempt.phase = ?`, domain.Alive, domain.Booting)
	for _, machine := range machines {
		machine.Held = true
		held = append(held, machine.Key)
		err = errors.Join(err, tx.putMachine(machine))
	}
	return held, err
}

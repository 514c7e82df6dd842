package store

import (
	stderrors "errors"
	"net/netip"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Recovery continues the cluster from a surviving controller's state.
type Recovery struct {
	// Claim names the survivor.
	Claim plugins.Claim `json:"claim"`
	// Interfaces, if any, replace those on record.
	Interfaces []plugins.Interface `json:"interfaces,omitempty"`
	// Misreported is what the cloud shows in their place, if an operator gave them.
	Misreported []netip.Addr `json:"misreported,omitempty"`
	// Skip is how many machine numbers were used beyond this copy of the state.
	Skip int `json:"skip,omitempty"`
	// Listed are the cluster's instances in the controllers' cloud, if that answered.
	Listed []plugins.Instance `json:"listed,omitempty"`
}

// RecoveryFindings is what an operator should know before a recovery goes ahead.
type RecoveryFindings struct {
	// Held are the held machines, with what the cloud has shown of them.
	Held []domain.Provisioning `json:"held,omitempty"`
	// Unknown instances have the cluster's mark, and have no record.
	Unknown []plugins.Instance `json:"unknown,omitempty"`
}

// recover makes the survivor the only controller, and holds every machine that
// was being added or removed. The log may end before any of them started, or was
// ordered to be kept, and it may end in entries that never took effect.
func (c Recovery) recover(tx *tx, old domain.Controllers, member domain.MemberID, done *Regeneration) (err error) {
	if done.Findings.Unknown, err = tx.recordMarks(old.Cluster.Generation, c.Listed); err != nil {
		return err
	}
	if done.Controller, err = c.keepSurvivor(tx, old, member); err != nil {
		return err
	}
	if done.Held, err = tx.holdUnfinished(); err != nil {
		return err
	}
	if err := tx.recordLocks(domain.LockedClaims(c.Listed...)...); err != nil {
		return err
	}
	for _, key := range done.Held {
		if err := tx.reopenLastAttempt(key); err != nil {
			return err
		}
		held, err := tx.Provisioning(key)
		if err != nil {
			return err
		}
		done.Findings.Held = append(done.Findings.Held, held)
	}
	return nil
}

// reopenLastAttempt undoes a failure or a retry that may never have been
// committed. A deposed leader can log one for a machine that its successor saw
// start. The attempt becomes current again, so that its agent is let in and the
// operator is told which node is at stake.
func (tx *tx) reopenLastAttempt(key domain.MachineKey) error {
	p, err := tx.Provisioning(key)
	if err != nil || len(p.Attempts) == 0 {
		return err
	}
	machine, before := *p.Machine, p.Attempts[len(p.Attempts)-1]
	// Only a confirmed leader calls the cloud, so whatever came before a call was committed.
	releaseSent := before.Phase.Over() || before.Phase == domain.Releasing && (before.Note != "" || before.Doubt.Release)
	cloudAgrees := before.Lost || before.Phase == domain.Failed && before.Instance.State == plugins.StateFailed
	if machine.Life != domain.Alive || machine.Adopted != "" || releaseSent || cloudAgrees {
		return nil
	}
	after := before
	if !before.Phase.UnderWay() {
		after.Phase, after.Failure = domain.Booting, nil
		if before.Instance.ID == "" {
			after.Phase = domain.Claimed
		}
	}
	machine.Claim, machine.Halted = after.Claim, false
	return stderrors.Join(tx.putMachine(machine), tx.replaceAttempt(before, after))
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
	address, err := domain.ChoosePeerAddress(moved.Instance, old.Cluster.Config.HASpace(), machine.Controller.PeerAddress, true)
	if err != nil {
		return machine.Key, domain.Conflictf("machine %s: %v", machine.Key.ID, err)
	}
	machine.Life, machine.Forced, machine.KeepInstance, machine.Held = domain.Alive, false, false, false
	machine.Controller = &domain.Role{Member: member, PeerAddress: address}
	return machine.Key, stderrors.Join(
		tx.putMachine(machine), tx.replaceAttempt(attempt, moved), tx.revokeSurrender(machine), tx.skipNumbers(max(c.Skip, 0)))
}

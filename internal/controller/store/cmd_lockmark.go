package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// wantLockMark has a host's instance marked as its own lock and its containers' locks now require.
func (tx *tx) wantLockMark(key domain.MachineKey) error {
	host, err := tx.Machine(key)
	if err != nil {
		return err
	}
	locked, err := tx.lockedWithin(key)
	if err != nil || host.WantsLockMark() == (len(locked) > 0) {
		return err
	}
	host.LockMark = &domain.LockMark{Wanted: len(locked) > 0}
	return tx.putMachine(host)
}

// MachinesWithLockMarks returns the machines, of every model, whose instance bears a lock, may bear one or is to.
func (r Reader) MachinesWithLockMarks() ([]domain.Machine, error) {
	return r.machines(`SELECT record FROM machine WHERE record ->> '$."lock-mark"' IS NOT NULL`)
}

// machineOnClaim returns the machine whose current attempt has a claim, or nil.
func (tx *tx) machineOnClaim(claim plugins.Claim) (*domain.Machine, error) {
	attempt, err := tx.attemptOrZero(claim)
	if err != nil || !attempt.Phase.Open() {
		return nil, err
	}
	p, err := tx.Provisioning(attempt.Machine)
	if err != nil || p.Machine == nil || p.Machine.Claim != claim {
		return nil, err
	}
	return p.Machine, nil
}

// RecordLockMark records the outcome of putting a lock on an attempt's mark, or
// of taking it off. It does nothing if the opposite is wanted by now.
type RecordLockMark struct {
	Claim  plugins.Claim `json:"claim"`
	Locked bool          `json:"locked,omitempty"`
	// Failure is "" if the mark now says what Locked does.
	Failure string `json:"failure,omitempty"`
}

func (c RecordLockMark) apply(tx *tx) (Done, error) {
	machine, err := tx.machineOnClaim(c.Claim)
	if err != nil || machine == nil || machine.WantsLockMark() != c.Locked {
		return Done{}, err
	}
	cluster, err := tx.Cluster()
	switch {
	case err != nil:
		return Done{}, err
	case c.Failure != "":
		machine.LockMark = &domain.LockMark{Wanted: c.Locked, Note: c.Failure}
	case c.Locked:
		machine.LockMark = &domain.LockMark{Wanted: true, Claim: c.Claim, Generation: cluster.Generation}
	default:
		machine.LockMark = nil
	}
	return Done{}, tx.putMachine(*machine)
}

// NoteLocked locks the machine of an attempt whose mark bears a lock that the records
// are too old to know. It does nothing if an operator has locked or unlocked it meanwhile.
type NoteLocked struct {
	Claim plugins.Claim `json:"claim"`
}

func (c NoteLocked) apply(tx *tx) (Done, error) {
	machine, err := tx.machineOnClaim(c.Claim)
	if err != nil || machine == nil || machine.LockMark != nil {
		return Done{}, err
	}
	return Done{}, tx.recordLocks(c.Claim)
}

// recordLocks locks the machines whose instances bear a lock under some claims. A mark
// does not say whether the lock was a container's, so it becomes the host's. It is
// too late for a machine that is being removed, unless that is held.
func (tx *tx) recordLocks(claims ...plugins.Claim) error {
	if recordable, err := tx.HasFormat(2); err != nil || !recordable {
		return err
	}
	for _, claim := range claims {
		machine, err := tx.machineOnClaim(claim)
		if err != nil {
			return err
		}
		if machine == nil || machine.WantsLockMark() || machine.Life != domain.Alive && !machine.Held {
			continue
		}
		machine.Locked, machine.LockMark = true, &domain.LockMark{Wanted: true}
		if err := tx.putMachine(*machine); err != nil {
			return err
		}
	}
	return nil
}

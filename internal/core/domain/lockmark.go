package domain

import (
	"strings"

	"github.com/muster-ha/muster/plugins"
)

// lockSuffix follows the machine's id in the mark of a locked instance. Every plugin
// stores that id as text, whereas one that is older than a new field would drop the field.
const lockSuffix = "/locked"

// BearsLock reports whether a mark says that its machine, or a container on it, is locked.
func BearsLock(mark plugins.Mark) bool { return strings.HasSuffix(mark.Machine, lockSuffix) }

// WithLock returns a mark that bears a lock, or one that does not.
func WithLock(mark plugins.Mark, locked bool) plugins.Mark {
	if mark.Machine = strings.TrimSuffix(mark.Machine, lockSuffix); locked {
		mark.Machine += lockSuffix
	}
	return mark
}

// LockedClaims returns the claims of those instances that bear a lock.
func LockedClaims(instances ...plugins.Instance) (claims []plugins.Claim) {
	for _, instance := range instances {
		if BearsLock(instance.Mark) {
			claims = append(claims, instance.Mark.Claim)
		}
	}
	return claims
}

// LockMark is how far a lock has come on its way to the instance's mark, which
// is all that kill-controller can read once the controllers are gone.
type LockMark struct {
	// Wanted means that the machine, or a container on it, is locked. Otherwise
	// it has been unlocked, and the mark may still bear the lock.
	Wanted bool `json:"wanted,omitempty"`
	// Claim is the attempt whose mark was seen to bear the lock, and Generation the cluster's at that time.
	Claim      plugins.Claim `json:"claim,omitempty"`
	Generation uint64        `json:"generation,omitempty"`
	// Note tells people why the mark could not be changed.
	Note string `json:"note,omitempty"`
}

// WantsLockMark reports whether the machine's instance should bear a lock. The machine may be nil.
func (m *Machine) WantsLockMark() bool { return m != nil && m.LockMark != nil && m.LockMark.Wanted }

// LockMarkPending reports whether the cloud is not known to agree with the machine's locks.
func (m *Machine) LockMarkPending(generation uint64) bool {
	if m == nil || m.LockMark == nil {
		return false
	}
	seen := *m.LockMark
	return !seen.Wanted || seen.Claim == "" || seen.Claim != m.Claim || seen.Generation != generation
}

// CanBearLock reports whether the attempt has an instance whose first mark has been dealt with.
func (a Attempt) CanBearLock() bool { return !a.Lost && (a.Phase.Watched() || a.Phase == Failed) }

package teardown

import (
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
)

// mostLocksNamed bounds the machines in a refusal.
const mostLocksNamed = 20

// CheckLocks refuses claims of which any would wipe an instance that bears a lock, unless the releaser ignores locks.
func (r Releaser) CheckLocks(claims []Claim) error {
	locked := lists.Filter(claims, Claim.Guarded)
	if len(locked) == 0 || r.IgnoreLocks {
		return nil
	}
	names := lists.Map(locked, func(c Claim) string { return r.Resources.FullName(c.Machine) + " (" + c.Node() + ")" })
	return errors.Errorf(`the cloud shows a lock on %s. While the controllers run, "muster unlock-machine" takes a lock off; `+
		`"muster kill-controller --ignore-locks" wipes the machine all the same`, lists.Abridge(names, ", ", mostLocksNamed))
}

// Guarded reports whether to release the claim would wipe a locked machine, or a locked container on it.
func (c Claim) Guarded() bool { return c.locked && !c.Keep && !c.Adopted }

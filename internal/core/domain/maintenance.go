package domain

import (
	"fmt"
	"strings"
	"time"
)

// MaxMaintenance is the longest maintenance that can be asked for at once.
const MaxMaintenance = 30 * 24 * time.Hour

// Maintenance is a time in which a controller may go down at any moment. It
// has no end date: each leader counts it down on its own monotonic clock.
type Maintenance struct {
	// Stamp is when Left was set. It only identifies this period of maintenance.
	Stamp time.Time     `json:"stamp"`
	Left  time.Duration `json:"left"`
	// Clear means that leadership and votes have been moved, so that the
	// controller can go down without harm.
	Clear bool `json:"clear,omitempty"`
	// ForTask means that a rolling operation began it, and may end it. It needs format 2.
	ForTask bool `json:"for-task,omitempty"`
}

// String says what status shows.
func (m Maintenance) String() string {
	left := m.Left.Round(time.Second).String()
	if m.Left >= time.Minute {
		left = strings.Replace(strings.TrimSuffix(m.Left.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
	}
	return "in maintenance for another " + left
}

// InMaintenance reports whether the machine is a controller in maintenance.
func (m Machine) InMaintenance() bool { return m.Controller != nil && m.Controller.Maintenance != nil }

// CheckDispensable refuses, with the reason, if quorum would be lost with a
// controller down. It counts on no voter that is down, leaving, in maintenance
// or being upgraded.
func (c Controllers) CheckDispensable(machine Controller, down func(MemberID) bool) error {
	if !c.Membership.Votes(machine.Member()) {
		return nil
	}
	voters := c.Membership.Voters()
	var missing []string
	for _, voter := range voters {
		switch other, found := c.ByMember(voter); {
		case voter == machine.Member():
		case !found:
			missing = append(missing, fmt.Sprintf("member %s has lost its replica", voter))
		case other.InMaintenance():
			missing = append(missing, fmt.Sprintf("machine %s is in maintenance", other.Key.ID))
		case other.Key.ID == c.Cluster.Upgrade.Turn:
			missing = append(missing, fmt.Sprintf("machine %s is being upgraded", other.Key.ID))
		case down(voter):
			missing = append(missing, fmt.Sprintf("machine %s is down", other.Key.ID))
		case !other.WantsRole():
			missing = append(missing, fmt.Sprintf("machine %s is leaving", other.Key.ID))
		}
	}
	left, needed := len(voters)-1-len(missing), len(voters)/2+1
	switch {
	case left >= needed:
		return nil
	case len(voters) == 1:
		return Conflictf("machine %s going down would cost quorum: it is the only voter (enable-ha adds more)", machine.Key.ID)
	}
	count := fmt.Sprintf("%d of %d voters would be left, and %d are needed", left, len(voters), needed)
	return Conflictf("machine %s going down would cost quorum: %s", machine.Key.ID, strings.Join(append(missing, count), "; "))
}

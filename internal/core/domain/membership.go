package domain

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
)

// MaxVoters is the most votes a cluster has.
const MaxVoters = 7

// Member is one server of raft's configuration.
type Member struct {
	ID    MemberID `json:"id"`
	Voter bool     `json:"voter"`
}

// Membership is raft's committed configuration.
type Membership struct {
	// Index is the log entry that made it.
	Index   uint64   `json:"index"`
	Members []Member `json:"members"`
}

// Has reports whether id is a member.
func (m Membership) Has(id MemberID) bool {
	return slices.ContainsFunc(m.Members, func(member Member) bool { return member.ID == id })
}

// Votes reports whether id is a voter.
func (m Membership) Votes(id MemberID) bool {
	return slices.Contains(m.Members, Member{ID: id, Voter: true})
}

// IDs returns every member's id.
func (m Membership) IDs() []MemberID {
	return lists.Map(m.Members, func(member Member) MemberID { return member.ID })
}

// Voters returns the members that vote.
func (m Membership) Voters() []MemberID { return lists.Filter(m.IDs(), m.Votes) }

// VotersFor returns how many of so many controllers should vote.
func VotersFor(controllers int) int {
	if controllers <= 0 {
		return 0
	}
	return min(controllers-1+controllers%2, MaxVoters)
}

// Health is what the leader sees of a member, timed on its own monotonic clock.
type Health struct {
	// Reachable means that the member has answered just now.
	Reachable bool `json:"reachable"`
	// CaughtUp means that it is reachable and holds the log, or very nearly.
	CaughtUp bool `json:"caught-up"`
	// Silence is how long it has shown no sign of life, counted at most from
	// the start of the leader's term.
	Silence time.Duration `json:"silence"`
	// Lag is how many committed entries it lacks.
	Lag uint64 `json:"lag"`
}

// Controller is a controller machine with its current attempt, if any.
type Controller struct {
	Machine
	Attempt Attempt
}

// Controllers is the state that decisions about the cluster's shape start from.
type Controllers struct {
	Cluster    Cluster
	Membership Membership
	// Machines are all that have the role, whatever their life, in numeric order.
	Machines []Controller
}

// Wanted returns the controllers that are meant to exist, whether starting,
// failed, down or being reprovisioned. A machine and its replacement count once.
func (c Controllers) Wanted() []Controller {
	return lists.Filter(c.Machines, func(m Controller) bool { return (m.WantsRole() || m.AwaitsWipe()) && !c.StandsIn(m) })
}

// StandsIn reports whether the machine is a replacement for a controller that
// is still wanted.
func (c Controllers) StandsIn(machine Controller) bool {
	original, found := c.ByID(machine.Controller.Replaces)
	return found && original.WantsRole()
}

// ByID finds a controller machine.
func (c Controllers) ByID(id MachineID) (Controller, bool) {
	return lists.Find(c.Machines, func(m Controller) bool { return m.Key.ID == id })
}

// ByMember finds the machine that runs a member.
func (c Controllers) ByMember(id MemberID) (Controller, bool) {
	return lists.Find(c.Machines, func(m Controller) bool { return id != "" && m.Member() == id })
}

// Replaceable reports whether a replacement may be ordered for the machine: it
// has been a member, has no replacement, is not one, and is not in maintenance.
func (c Controllers) Replaceable(machine Controller) bool {
	_, hasReplacement := c.StandInFor(machine)
	return machine.WantsRole() && c.Membership.Has(machine.Member()) && !c.StandsIn(machine) && !hasReplacement &&
		!machine.InMaintenance() && !c.Cluster.Destroying
}

// StandInFor finds the replacement that was ordered for a controller.
func (c Controllers) StandInFor(original Controller) (Controller, bool) {
	return lists.Find(c.Machines, func(m Controller) bool { return m.WantsRole() && m.Controller.Replaces == original.Key.ID })
}

// ReplaceByHand tells an operator how to replace a controller on a cloud with no spare machines.
func ReplaceByHand(id MachineID) string {
	return fmt.Sprintf(`enrol a host with "muster add-machine -m controller ssh:user@host", `+
		`then run "muster remove-machine -m controller --force %s" and "muster enable-ha --to" the new machine`, id)
}

package peergrouper

import (
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// View is all that a decision is made from.
type View struct {
	domain.Controllers
	Leader domain.MemberID
	// Health has an entry for each member.
	Health map[domain.MemberID]domain.Health
	// Spent is how much of each maintenance's time left this leader has seen go by.
	Spent map[domain.MachineID]time.Duration
	// NoSpares means that the cloud has no machine to replace another with.
	NoSpares bool
}

// lostAfter is how long a member must be silent before its vote may move. It
// spans a restart of the agent, and grows with the time allowed for slow links.
func (v View) lostAfter() time.Duration {
	return max(5*time.Second, 8*v.Cluster.Settings().ElectionTimeout)
}

// seat is one member of raft's configuration.
type seat struct {
	domain.Member
	domain.Health
	// name is what people call it.
	name string
	// order is its machine's number, and breaks every tie.
	order domain.MachineID
	zone  string
	// wanted means that it may hold a vote.
	wanted bool
	// orphan means that no machine answers for it.
	orphan bool
	leader bool
	// lost means that it has been silent too long. Until then an unreachable
	// member is only suspect.
	lost bool
	// resting means that it is in maintenance, and may go down at any moment.
	resting bool
}

func (s seat) dependable() bool { return s.Reachable && !s.resting }

func (s seat) suspect() bool { return !s.Reachable && !s.lost }

func (v View) seats() []seat {
	seats := make([]seat, len(v.Membership.Members))
	for i, member := range v.Membership.Members {
		s := seat{Member: member, Health: v.Health[member.ID], leader: member.ID == v.Leader}
		s.lost = !s.Reachable && s.Silence >= v.lostAfter()
		if machine, found := v.ByMember(member.ID); found {
			s.name, s.order, s.zone = "machine "+string(machine.Key.ID), machine.Key.ID, machine.Attempt.Zone()
			s.wanted, s.resting = machine.WantsRole() && !v.StandsIn(machine), machine.InMaintenance()
		} else {
			s.name, s.orphan = "member "+string(member.ID), true
			// Its certificate is revoked, whatever the transport last saw.
			s.Health, s.lost = domain.Health{Reachable: s.leader}, !s.leader
			s.wanted = member.Voter && v.awaitsSuccessor(member.ID)
		}
		seats[i] = s
	}
	return seats
}

// awaitsSuccessor reports whether a member's machine lost its replica, and has
// yet to catch up under its new id. Till then the old id is one more
// unreachable voter, and the count of votes stays as it is.
func (v View) awaitsSuccessor(former domain.MemberID) bool {
	for _, machine := range v.Machines {
		if machine.Controller.Former == former && machine.WantsRole() {
			return !v.Health[machine.Member()].CaughtUp && !v.Membership.Votes(machine.Member())
		}
	}
	return false
}

func filter(seats []seat, keep func(seat) bool) []seat {
	var kept []seat
	for _, s := range seats {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// hasMajority reports whether most of these voters can be reached.
func hasMajority(voters []seat) bool { return most(voters, func(s seat) bool { return s.Reachable }) }

func most(seats []seat, are func(seat) bool) bool { return 2*len(filter(seats, are)) > len(seats) }

// spoilsMaintenance reports whether a change of voters would make the majority
// depend on one that is in maintenance.
func spoilsMaintenance(before, after []seat) bool {
	return most(before, seat.dependable) && !most(after, seat.dependable)
}

package peergrouper

import (
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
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

// server is one member of raft's configuration.
type server struct {
	domain.Member
	domain.Health
	// name is what people call it.
	name string
	// order is its machine's number, and breaks every tie.
	order domain.MachineID
	zone  string
	// wanted means that it may hold a vote.
	wanted bool
	// orphan means that it belongs to no machine.
	orphan bool
	leader bool
	// lost means that it has been silent too long. Until then an unreachable
	// member is only suspect.
	lost bool
	// inMaintenance means that it may go down at any moment.
	inMaintenance bool
}

func (s server) dependable() bool { return s.Reachable && !s.inMaintenance }

func (s server) expectedToGo() bool { return !s.wanted || s.inMaintenance }

func (s server) suspect() bool { return !s.Reachable && !s.lost }

func (v View) servers() []server {
	servers := make([]server, len(v.Membership.Members))
	for i, member := range v.Membership.Members {
		s := server{Member: member, Health: v.Health[member.ID], leader: member.ID == v.Leader}
		s.lost = !s.Reachable && s.Silence >= v.lostAfter()
		if machine, found := v.ByMember(member.ID); found {
			s.name, s.order, s.zone = "machine "+string(machine.Key.ID), machine.Key.ID, machine.Attempt.Zone()
			s.wanted, s.inMaintenance = machine.WantsRole() && !v.StandsIn(machine), machine.InMaintenance()
		} else {
			s.name, s.orphan = "member "+string(member.ID), true
			// Its certificate is revoked, whatever the transport last saw.
			s.Health, s.lost = domain.Health{Reachable: s.leader}, !s.leader
			s.wanted = member.Voter && v.awaitsNewID(member.ID)
		}
		servers[i] = s
	}
	return servers
}

// awaitsNewID reports whether a member's machine lost its replica, and has
// yet to catch up under its new id. Till then the old id is one more
// unreachable voter, and the count of votes stays as it is.
func (v View) awaitsNewID(former domain.MemberID) bool {
	for _, machine := range v.Machines {
		if machine.Controller.Former == former && machine.WantsRole() {
			return !v.Health[machine.Member()].CaughtUp && !v.Membership.Votes(machine.Member())
		}
	}
	return false
}

// hasMajority reports whether most of these voters can be reached.
func hasMajority(voters []server) bool {
	return most(voters, func(s server) bool { return s.Reachable })
}

func most(servers []server, are func(server) bool) bool {
	return 2*len(lists.Filter(servers, are)) > len(servers)
}

// endangersMajority reports whether a change of voters would make the majority
// depend on one that is in maintenance.
func endangersMajority(before, after []server) bool {
	return most(before, server.dependable) && !most(after, server.dependable)
}

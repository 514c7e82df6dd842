package peergrouper

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Action is one change to the cluster's shape.
type Action string

// The actions.
const (
	// Wait changes nothing. Without a reason, the cluster is settled.
	Wait       Action = "wait"
	AddLearner Action = "add learner"
	Promote    Action = "promote"
	Demote     Action = "demote"
	// DropOrphan removes a non-voter that belongs to no machine. The reaper
	// drops those that have one.
	DropOrphan Action = "drop orphan"
	HandOver   Action = "hand over"

	OrderReplacement    Action = "order replacement"
	CompleteReplacement Action = "complete replacement"
	CancelReplacement   Action = "cancel replacement"

	// ClearMaintenance tells the operator that a controller may go down.
	ClearMaintenance Action = "clear for maintenance"
	CountMaintenance Action = "count maintenance down"
)

// Step is an action, with the member or machine that it is about.
type Step struct {
	Action  Action
	Member  domain.MemberID
	Machine domain.MachineID
	Reason  string
}

func step(action Action, s server, format string, args ...any) Step {
	return Step{Action: action, Member: s.ID, Reason: s.name + " " + fmt.Sprintf(format, args...)}
}

func wait(format string, args ...any) Step {
	return Step{Action: Wait, Reason: fmt.Sprintf(format, args...)}
}

// Next returns the one change that is wanted and safe now.
func Next(v View) Step {
	servers := v.servers()
	voters := lists.Filter(servers, func(s server) bool { return s.Voter })
	if !hasMajority(voters) {
		return wait("waiting to hear from a majority of the voters")
	}
	if count, due := nextCount(v); due {
		return count
	}
	if candidate, found := handOverForMaintenance(servers); found {
		return step(HandOver, candidate, "takes the lead from a controller in maintenance")
	}
	// Changes that move no vote come first: they are always safe, and may give
	// the votes somewhere to go.
	for _, s := range servers {
		if s.orphan && !s.Voter {
			return step(DropOrphan, s, "has no machine")
		}
	}
	for _, machine := range v.Machines {
		_, hasAddress := v.PeerAddress(machine)
		member := machine.Member()
		if enlisted := member != "" && hasAddress; enlisted && machine.WantsRole() && !v.Membership.Has(member) {
			return Step{Action: AddLearner, Member: member, Reason: fmt.Sprintf("machine %s has enlisted", machine.Key.ID)}
		}
	}
	if replacement, due := nextReplacement(v); due {
		return replacement
	}
	vote := nextVote(servers, voters)
	if clearance, due := nextClearance(v, voters); due && vote.Action == Wait {
		return clearance
	}
	return vote
}

// nextVote takes one step from the present voters toward the best ones.
func nextVote(servers, voters []server) Step {
	best := bestVoters(servers)
	if len(best) == 0 {
		return wait("waiting for a controller that is to stay to catch up and take over")
	}
	isBest := func(s server) bool { return slices.Contains(best, s) }
	arriving := lists.Filter(best, func(s server) bool { return !s.Voter })
	departing := lists.Filter(voters, func(s server) bool { return !isBest(s) })

	// An unreachable voter goes first. Promoting would raise the quorum while it
	// is down, and demoting another could leave it half of the votes.
	for _, s := range departing {
		if s.lost || !s.Reachable && s.expectedToGo() {
			return step(Demote, s, "is unreachable, and its vote is not needed")
		}
	}
	// Promoting before demoting a reachable voter never thins the cluster.
	hasRoom := len(voters) <= len(best) && (len(voters) < domain.MaxVoters || len(departing) == 0)
	if len(arriving) > 0 && hasRoom && !endangersMajority(voters, append(slices.Clone(voters), arriving[0])) {
		return step(Promote, arriving[0], "has caught up")
	}
	if len(departing) == 0 {
		return Step{Action: Wait}
	}

	// The leader goes last. Of the others, those that may go down at any moment
	// go first, and then those that are leaving.
	out := slices.MinFunc(departing, func(a, b server) int {
		return cmp.Or(before(!a.leader, !b.leader), before(a.inMaintenance, b.inMaintenance), before(!a.wanted, !b.wanted))
	})
	for _, s := range servers {
		// Who should go depends on whether a member that has just fallen silent is alive.
		if s.wanted && s.suspect() && (s.Voter || out.wanted) {
			return wait("waiting to see whether %s is down", s.name)
		}
	}
	if out.leader {
		candidates := lists.Filter(best, server.canLead)
		if len(candidates) == 0 {
			return wait("waiting for a voter to catch up and take the lead")
		}
		return step(HandOver, candidates[0], "takes the lead from %s", out.name)
	}
	rest := lists.Filter(voters, func(s server) bool { return s.ID != out.ID })
	if !hasMajority(rest) || endangersMajority(voters, rest) {
		// With every vote taken, a standby can only get that of a dead voter.
		if dead := lists.Filter(voters, func(s server) bool { return s.lost }); len(dead) > 0 && len(arriving) > 0 {
			return step(Demote, dead[0], "is unreachable, and %s can take its vote", arriving[0].name)
		}
		if hasMajority(rest) {
			return wait("%s keeps its vote while too many of the others are down or in maintenance", out.name)
		}
		return wait("%s keeps its vote while too few of the others are reachable", out.name)
	}
	if out.wanted && out.inMaintenance {
		return step(Demote, out, "is in maintenance, and its vote is not needed")
	}
	if out.wanted {
		return step(Demote, out, "becomes a standby, to keep the votes odd and spread")
	}
	return step(Demote, out, "is leaving")
}

// bestVoters returns who should vote: the largest odd number of the wanted
// members that have a vote or have caught up, with a majority alive.
func bestVoters(servers []server) []server {
	eligible := lists.Filter(servers, func(s server) bool { return s.wanted && (s.Voter || s.CaughtUp) })
	if best := choose(eligible); most(best, func(s server) bool { return !s.lost && !s.inMaintenance }) {
		return best
	}
	// A member in maintenance is given no vote that the majority would depend on.
	return choose(lists.Filter(eligible, func(s server) bool { return s.Voter || !s.inMaintenance }))
}

func choose(eligible []server) []server {
	alive := len(lists.Filter(eligible, func(s server) bool { return !s.lost }))
	size := min(domain.VotersFor(len(eligible)), 2*alive-1)

	var best []server
	inZone := map[string]int{}
	for len(best) < size {
		pick := slices.MinFunc(eligible, func(a, b server) int {
			return cmp.Or(
				before(!a.lost, !b.lost),
				before(!a.inMaintenance, !b.inMaintenance),
				before(a.leader, b.leader),
				cmp.Compare(inZone[a.zone], inZone[b.zone]),
				before(a.Voter, b.Voter),
				a.order.Compare(b.order),
			)
		})
		best = append(best, pick)
		inZone[pick.zone]++
		eligible = lists.Filter(eligible, func(s server) bool { return s.ID != pick.ID })
	}
	return best
}

// before sorts true ahead of false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

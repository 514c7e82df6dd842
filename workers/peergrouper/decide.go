package peergrouper

import (
	"cmp"
	"fmt"
	"slices"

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
	// DropOrphan removes a non-voter that no machine answers for. The reaper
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

func step(action Action, s seat, format string, args ...any) Step {
	return Step{Action: action, Member: s.ID, Reason: s.name + " " + fmt.Sprintf(format, args...)}
}

func wait(format string, args ...any) Step {
	return Step{Action: Wait, Reason: fmt.Sprintf(format, args...)}
}

// Next returns the one change that is wanted and safe now.
func Next(v View) Step {
	seats := v.seats()
	voters := filter(seats, func(s seat) bool { return s.Voter })
	if !hasMajority(voters) {
		return wait("waiting to hear from a majority of the voters")
	}
	if count, due := nextCount(v); due {
		return count
	}
	if heir, found := heirToResting(seats); found {
		return step(HandOver, heir, "takes the lead from a controller in maintenance")
	}
	// Changes that move no vote come first: they are always safe, and may give
	// the votes somewhere to go.
	for _, s := range seats {
		if s.orphan && !s.Voter {
			return step(DropOrphan, s, "has no machine")
		}
	}
	for _, machine := range v.Machines {
		_, hasAddress := v.PeerAddress(machine)
		if member := machine.Member(); machine.WantsRole() && member != "" && hasAddress && !v.Membership.Has(member) {
			return Step{Action: AddLearner, Member: member, Reason: fmt.Sprintf("machine %s has enlisted", machine.Key.ID)}
		}
	}
	if replacement, due := nextReplacement(v); due {
		return replacement
	}
	vote := nextVote(seats, voters)
	if clearance, due := nextClearance(v, voters); due && vote.Action == Wait {
		return clearance
	}
	return vote
}

// nextVote takes one step from the present voters toward the best ones.
func nextVote(seats, voters []seat) Step {
	best := bestVoters(seats)
	if len(best) == 0 {
		return wait("waiting for a controller that is to stay to catch up and take over")
	}
	isBest := func(s seat) bool { return slices.Contains(best, s) }
	arriving := filter(best, func(s seat) bool { return !s.Voter })
	departing := filter(voters, func(s seat) bool { return !isBest(s) })

	// An unreachable voter goes first. Promoting would raise the quorum while it
	// is down, and demoting another could leave it half of the votes.
	for _, s := range departing {
		if s.lost || !s.Reachable && (!s.wanted || s.resting) {
			return step(Demote, s, "is unreachable, and its vote is not needed")
		}
	}
	// Promoting before demoting a reachable voter never thins the cluster.
	if len(arriving) > 0 && (len(voters) < domain.MaxVoters || len(departing) == 0) && len(voters) <= len(best) &&
		!spoilsMaintenance(voters, append(slices.Clone(voters), arriving[0])) {
		return step(Promote, arriving[0], "has caught up")
	}
	if len(departing) == 0 {
		return Step{Action: Wait}
	}

	// The leader goes last. Of the others, those that may go down at any moment
	// go first, and then those that are leaving.
	out := slices.MinFunc(departing, func(a, b seat) int {
		return cmp.Or(before(!a.leader, !b.leader), before(a.resting, b.resting), before(!a.wanted, !b.wanted))
	})
	for _, s := range seats {
		// Whether a suspect is alive decides who should go.
		if s.wanted && s.suspect() && (s.Voter || out.wanted) {
			return wait("waiting to see whether %s is down", s.name)
		}
	}
	if out.leader {
		heirs := filter(best, seat.canLead)
		if len(heirs) == 0 {
			return wait("waiting for a voter to catch up and take the lead")
		}
		return step(HandOver, heirs[0], "takes the lead from %s", out.name)
	}
	rest := filter(voters, func(s seat) bool { return s.ID != out.ID })
	if !hasMajority(rest) || spoilsMaintenance(voters, rest) {
		// With every seat taken, a standby can only get the seat of a dead voter.
		if dead := filter(voters, func(s seat) bool { return s.lost }); len(dead) > 0 && len(arriving) > 0 {
			return step(Demote, dead[0], "is unreachable, and %s can take its vote", arriving[0].name)
		}
		if hasMajority(rest) {
			return wait("%s keeps its vote while too many of the others are down or in maintenance", out.name)
		}
		return wait("%s keeps its vote while too few of the others are reachable", out.name)
	}
	if out.wanted && out.resting {
		return step(Demote, out, "is in maintenance, and its vote is not needed")
	}
	if out.wanted {
		return step(Demote, out, "becomes a standby, to keep the votes odd and spread")
	}
	return step(Demote, out, "is leaving")
}

// bestVoters returns who should vote: the largest odd number of the wanted
// members that have a vote or have caught up, with a majority alive.
func bestVoters(seats []seat) []seat {
	eligible := filter(seats, func(s seat) bool { return s.wanted && (s.Voter || s.CaughtUp) })
	if best := choose(eligible); most(best, func(s seat) bool { return !s.lost && !s.resting }) {
		return best
	}
	// A member in maintenance is given no vote that the majority would depend on.
	return choose(filter(eligible, func(s seat) bool { return s.Voter || !s.resting }))
}

func choose(eligible []seat) []seat {
	alive := len(filter(eligible, func(s seat) bool { return !s.lost }))
	size := min(domain.VotersFor(len(eligible)), 2*alive-1)

	var best []seat
	inZone := map[string]int{}
	for len(best) < size {
		pick := slices.MinFunc(eligible, func(a, b seat) int {
			return cmp.Or(
				before(!a.lost, !b.lost),
				before(!a.resting, !b.resting),
				before(a.leader, b.leader),
				cmp.Compare(inZone[a.zone], inZone[b.zone]),
				before(a.Voter, b.Voter),
				a.order.Compare(b.order),
			)
		})
		best = append(best, pick)
		inZone[pick.zone]++
		eligible = filter(eligible, func(s seat) bool { return s.ID != pick.ID })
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

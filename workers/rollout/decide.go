package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// view is all that a decision is made from.
type view struct {
	domain.Controllers
	leader domain.MemberID
	// healthy holds the members that have caught up, and answered just now.
	healthy map[domain.MemberID]bool
	// attached holds the machines whose agents can be given an order.
	attached map[domain.MachineID]bool
	// holderRuns is the release that the machine with the turn answered as, if it did.
	holderRuns string
}

// step is one of: finishing, handing the lead over, or the progress to record.
type step struct {
	finish   bool
	handOver domain.MemberID
	progress domain.UpgradeProgress
}

func wait(format string, args ...any) step {
	return step{progress: domain.UpgradeProgress{Note: fmt.Sprintf(format, args...)}}
}

// behind returns the enlisted controllers that do not yet run the wanted release, and the rollout.
func behind(controllers domain.Controllers) (machines []domain.Controller, rollout domain.Rollout) {
	for _, machine := range controllers.Machines {
		pending, isBehind := controllers.Cluster.Behind(domain.Model{UUID: machine.Key.Model}, machine.Machine)
		if isBehind && machine.Member() != "" {
			machines, rollout = append(machines, machine), pending
		}
	}
	return machines, rollout
}

// next returns the one step that is wanted and safe now.
func next(v view) step {
	machines, rollout := behind(v.Controllers)
	if len(machines) == 0 {
		rollout = v.Cluster.Upgrade.Rollout
	}
	if holder, found := v.ByID(v.Cluster.Upgrade.Turn); found && holder.WantsRole() && holder.FailureOf(rollout) == "" {
		if slices.ContainsFunc(machines, func(m domain.Controller) bool { return m.Key == holder.Key }) {
			return v.restart(holder)
		}
		if awaited := v.awaitedOf(holder); awaited != "" {
			return step{progress: domain.UpgradeProgress{Turn: holder.Key.ID, Note: fmt.Sprintf("waiting for machine %s to %s", holder.Key.ID, awaited)}}
		}
	}
	// A machine's failure can be on record before its return to the old release is.
	for _, machine := range v.Machines {
		if reason := machine.FailureOf(rollout); reason != "" && machine.WantsRole() {
			return wait("stopped, since machine %s went back to %s: %s", machine.Key.ID, machine.Agent.Version, reason)
		}
	}
	if len(machines) == 0 {
		return v.conclude()
	}
	return v.chooseTurn(machines)
}

// awaitedOf says what the machine with the turn has still to do, although the
// state has it at the wanted release.
func (v view) awaitedOf(holder domain.Controller) string {
	switch {
	case !v.Membership.Has(holder.Member()):
		return ""
	case !v.healthy[holder.Member()] || v.holderRuns == "":
		return "catch up"
	case !holder.Started() || v.holderRuns != holder.Agent.Version:
		// The order changed under a trial, which ends with one more restart.
		return "end its trial of " + v.holderRuns
	default:
		return ""
	}
}

// chooseTurn takes those without a vote first, and the leader only when no other is left.
func (v view) chooseTurn(machines []domain.Controller) step {
	if len(machines) > 1 {
		machines = slices.DeleteFunc(machines, func(m domain.Controller) bool { return m.Member() == v.leader })
	}
	votes := func(m domain.Controller) bool { return v.Membership.Votes(m.Member()) }
	voters := lists.Filter(machines, votes)
	var firstObstacle string
	for _, machine := range append(slices.DeleteFunc(machines, votes), voters...) {
		obstacle := v.obstacleTo(machine)
		if obstacle == "" {
			return v.restart(machine)
		}
		firstObstacle = cmp.Or(firstObstacle, obstacle)
	}
	return wait("%s", firstObstacle)
}

// obstacleTo says why a machine cannot be given the turn now, or is "" if it can.
func (v view) obstacleTo(machine domain.Controller) string {
	switch id := machine.Key.ID; {
	case !machine.WantsRole():
		return fmt.Sprintf("waiting for machine %s to leave", id)
	case !v.attached[id] && v.healthy[machine.Member()]:
		return fmt.Sprintf("waiting for the agent of machine %s to attach", id)
	case !v.attached[id]:
		return fmt.Sprintf("waiting for machine %s, which is down", id)
	case machine.InMaintenance():
		return fmt.Sprintf("waiting for machine %s, which is in maintenance", id)
	default:
		return v.quorumRisk(machine)
	}
}

// restart gives a machine the turn, or keeps it there.
func (v view) restart(machine domain.Controller) step {
	id := machine.Key.ID
	if risk := v.quorumRisk(machine); risk != "" {
		return step{progress: domain.UpgradeProgress{Turn: id, Held: true, Note: risk}}
	}
	if candidates := v.dependable(machine); machine.Member() == v.leader && len(candidates) > 0 {
		return step{handOver: candidates[0]}
	}
	return step{progress: domain.UpgradeProgress{Turn: id, Note: fmt.Sprintf("waiting for machine %s to restart and prove healthy", id)}}
}

// dependable returns the voters that would carry on while a machine is away.
func (v view) dependable(away domain.Controller) []domain.MemberID {
	return slices.DeleteFunc(v.Membership.Voters(), func(voter domain.MemberID) bool {
		return voter == away.Member() || v.problemWith(voter) != ""
	})
}

// problemWith names a voter that cannot be counted on, and says why.
func (v view) problemWith(voter domain.MemberID) string {
	switch machine, found := v.ByMember(voter); {
	case !found:
		return fmt.Sprintf("member %s, which has no machine", voter)
	case machine.InMaintenance():
		return fmt.Sprintf("machine %s, which is in maintenance", machine.Key.ID)
	case v.healthy[voter]:
		return ""
	case v.attached[machine.Key.ID]:
		return fmt.Sprintf("machine %s, which has not caught up", machine.Key.ID)
	default:
		return fmt.Sprintf("machine %s, which is down", machine.Key.ID)
	}
}

// quorumRisk says why a machine's restart would cost quorum. A sole voter's always
// does, and there is no other way to upgrade it.
func (v view) quorumRisk(machine domain.Controller) string {
	voters := v.Membership.Voters()
	othersSuffice := 2*len(v.dependable(machine)) > len(voters)
	if !v.Membership.Votes(machine.Member()) || len(voters) == 1 || othersSuffice {
		return ""
	}
	for _, voter := range voters {
		if problem := v.problemWith(voter); problem != "" && voter != machine.Member() {
			return fmt.Sprintf("waiting for %s; without it, restarting machine %s would cost quorum", problem, machine.Key.ID)
		}
	}
	return "waiting for an odd number of voters"
}

// conclude follows the last controller's restart.
func (v view) conclude() step {
	if v.Cluster.Upgrade.Version == "" || v.Cluster.Upgrade.Turn != "" {
		return step{}
	}
	for _, member := range v.Membership.Members {
		if _, found := v.ByMember(member.ID); !found {
			return wait("waiting for member %s, which has no machine, to be dropped", member.ID)
		}
	}
	return step{finish: true}
}

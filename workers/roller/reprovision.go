package roller

import (
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file decides the steps that only reprovisioning has.

// nextInReprovision only watches: the machine got its order with the commit that brought the task to this step.
func (d decision) nextInReprovision() Step {
	m := d.machine
	switch {
	case m.AwaitsWipe():
		return d.wait("waiting for the controller to leave raft")
	case m.Started() && m.Claim == d.task.Replaces:
		return d.fail("its order was withdrawn before it was wiped")
	case m.Halted && m.Obstacle != nil:
		return d.fail("it could not be installed: %s", m.Obstacle.Message)
	case !m.Started():
		return d.wait("%s", installWait(m, d.ModelName))
	}
	for _, id := range m.Containers {
		switch container := d.Machines[id]; {
		case !container.BeingReinstalled():
		case container.Halted && container.Obstacle != nil:
			return d.fail("its container %s could not be made again: %s", id, container.Obstacle.Message)
		default:
			return d.wait("container %s: %s", id, installWait(container, d.ModelName))
		}
	}
	return d.enter(domain.StepRecover)
}

// installWait says how far a wiped machine has come.
func installWait(m Machine, model string) string {
	p := domain.Provisioning{Key: m.Key, Machine: &m.Machine, Attempts: m.Attempts}
	attempt, found := p.Current()
	switch wait := p.ReprovisionWait(model); {
	case wait != "":
		return wait
	case m.Obstacle != nil:
		return "waiting: " + m.Obstacle.Message
	case found && attempt.NodeName() != "":
		return "installing on " + attempt.NodeName()
	}
	return "waiting for an instance"
}

// reprovisionWait says why a controller may not be disturbed while another is being reprovisioned. The votes
// shrink to an odd number meanwhile, so that by their count alone this one might seem to be spare, or past sparing.
func (c Cluster) reprovisionWait(self domain.Controller) string {
	other, found := lists.Find(c.Machines, func(other domain.Controller) bool {
		rejoining := other.Activity != nil && other.Activity.Kind == domain.ReprovisionOperation && !c.CaughtUp[other.Member()]
		return other.Key != self.Key && other.Life == domain.Alive && (other.Reprovisioning != nil || rejoining)
	})
	switch {
	case found:
		return fmt.Sprintf("waiting for controller %s to be reprovisioned", other.Key.ID)
	case c.awaitsVotes():
		return "waiting for the controllers that have caught up to get their votes"
	}
	return ""
}

// awaitsVotes reports whether the members that are up to date have yet to be given all the votes that they can hold.
func (c Cluster) awaitsVotes() bool {
	fit := lists.Filter(c.Wanted(), func(m domain.Controller) bool { return m.WantsRole() && !m.InMaintenance() && c.CaughtUp[m.Member()] })
	return len(c.Membership.Voters()) < domain.VotersFor(len(fit))
}

// hasSuccessor reports whether another controller could take a member's vote now.
func (c Cluster) hasSuccessor(member domain.MemberID) bool {
	return slices.ContainsFunc(c.Machines, func(other domain.Controller) bool {
		return other.Member() != member && other.WantsRole() && c.CaughtUp[other.Member()]
	})
}

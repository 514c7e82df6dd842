package roller

import (
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file decides when a controller may go down.

// turnWait says why the task's machine may not be disturbed yet, or that it is first to take a turn of maintenance.
func (d decision) turnWait() (why string, take bool) {
	c := d.Cluster
	controller, found := c.ByID(d.task.Machine)
	if d.machine.Controller == nil || !found {
		return "", false
	}
	member := controller.Member()
	down := func(id domain.MemberID) bool { return slices.Contains(c.Unreachable, id) }
	voters := c.Membership.Voters()
	onlyVoter := slices.Equal(voters, []domain.MemberID{member})
	// Without a majority that answers, the leader's quorum may rest on the very one that missed its ping.
	quorumAnswers := 2*len(lists.Filter(voters, down)) < len(voters)
	switch other, busy := c.InTurn(d.task.Machine); {
	case !c.Membership.Has(member), down(member) && !d.traits.NeedsAgent && quorumAnswers:
		// Quorum does without it already.
		return "", false
	case c.Cluster.Upgrade.Version != "" && !controller.InMaintenance():
		return "waiting for the controllers' upgrade to finish", false
	case c.reprovisionWait(controller) != "":
		return c.reprovisionWait(controller), false
	case busy && !controller.InMaintenance():
		return fmt.Sprintf("waiting for its turn, after controller %s", other.Key.ID), false
	case onlyVoter && d.reinstalls() && !c.hasSuccessor(member) && len(c.Wanted()) > 1:
		// With no other controller there is nothing to wait for, and the store refuses the wipe.
		return "waiting, as it is the only voter, for another controller to be up and to catch up", false
	case onlyVoter:
		// The only voter can never be spared. The operation is stored, and goes on when it is back.
		return "", false
	case !controller.WantsRole() || c.StandsIn(controller):
		return "waiting for the change of controllers to finish", false
	}
	if err := c.CheckDispensable(controller, down); err != nil {
		return "waiting, as " + err.Error(), false
	}
	switch {
	case !controller.InMaintenance():
		return "", true
	case !controller.Controller.Maintenance.Clear || member == c.Leader:
		return "waiting for the other controllers to take over", false
	}
	return "", false
}

func (d decision) takeTurn() Step {
	change := d.change()
	change.Turn, change.Unreachable = store.TakeTurn, d.Cluster.Unreachable
	return Step{Change: change}
}

func (d decision) hasRejoined() bool {
	member := d.machine.Member()
	return d.Cluster.Membership.Has(member) && d.Cluster.CaughtUp[member]
}

// mayReturnTurn reports whether the next controller could safely go down. One that has been told to may look well until it does.
func (d decision) mayReturnTurn() bool {
	return d.machine.AwaitsWipe() || d.progress.Step == domain.StepCheck || d.hasRejoined() && (!d.traits.Interrupts || d.progress.Step != domain.StepAct)
}

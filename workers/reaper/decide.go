package reaper

import (
	"github.com/muster-ha/muster/internal/core/domain"
)

// View is all that a sweep is decided from.
type View struct {
	domain.Controllers
	Dying []domain.Machine
	// Absent holds the machines whose agent is known to be down.
	Absent map[domain.MachineKey]bool
	// HasUnits holds the machines with dying units. Such a machine goes on by itself when its last unit is deleted.
	HasUnits map[domain.MachineKey]bool
}

// Sweep is what can be done now.
type Sweep struct {
	// Drop is the one member, if any, to take out of raft's configuration.
	Drop domain.MemberID
	// EndRoles are the departed controllers that raft does not know.
	EndRoles []domain.MachineKey
	// MarkDead are the other dying machines whose agent cannot do that itself.
	MarkDead []domain.MachineKey
}

// Next looks at where every machine is, and never at how it got there.
func Next(v View) Sweep {
	var sweep Sweep
	for _, machine := range v.Machines {
		switch member := machine.Member(); {
		case machine.WantsRole(), v.Membership.Votes(member):
			// It stays a controller, or the peergrouper must first take its vote away.
		case !v.Membership.Has(member):
			sweep.EndRoles = append(sweep.EndRoles, machine.Key)
		case sweep.Drop == "":
			sweep.Drop = member
		}
	}
	for _, machine := range v.Dying {
		waitForAgent := needsAgent(machine) && !v.Absent[machine.Key]
		if machine.Controller == nil && !machine.Held && !waitForAgent && !v.HasUnits[machine.Key] {
			sweep.MarkDead = append(sweep.MarkDead, machine.Key)
		}
	}
	return sweep
}

// needsAgent reports whether a dying machine should wait for its own agent to mark it dead.
func needsAgent(machine domain.Machine) bool { return machine.Started() && !machine.Forced }

package peergrouper

import (
	"fmt"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Notes says, for each member that is not settled, what it is waiting for.
// waiting is the step that Next gave. The notes hold no running figures, so
// that a long wait writes nothing.
func Notes(v View, waiting Step) map[domain.MachineID]string {
	notes := map[domain.MachineID]string{}
	for _, s := range v.servers() {
		if machine, found := v.ByMember(s.ID); found {
			if note := v.note(machine, s, waiting); note != "" {
				notes[machine.Key.ID] = note
			}
		}
	}
	return notes
}

func (v View) note(machine domain.Controller, s server, waiting Step) string {
	switch {
	case !machine.WantsRole():
		return waiting.Reason
	case s.lost:
		return v.lostNote(machine, s)
	case s.inMaintenance && s.leader:
		return "waiting for a voter to catch up and take the lead"
	case s.inMaintenance && !machine.Controller.Maintenance.Clear:
		return "waiting for a majority of the voters to be up to date without it"
	case s.Voter:
		return ""
	case !s.Reachable:
		return "waiting for its replica to answer"
	case !s.CaughtUp:
		return "catching up with the leader"
	case v.StandsIn(machine):
		return fmt.Sprintf("caught up; waiting to be sure that machine %s is still down", machine.Controller.Replaces)
	case waiting.Reason != "":
		return waiting.Reason
	case len(v.Membership.Voters()) < domain.VotersFor(len(v.Wanted())):
		return "caught up; waiting for another controller, to keep the votes odd"
	default:
		return ""
	}
}

func (v View) lostNote(machine domain.Controller, s server) string {
	note := "unreachable"
	if s.Voter {
		note += "; keeps its vote until a standby can take it"
	}
	standIn, hasStandIn := v.StandInFor(machine)
	switch after := v.Cluster.Settings().ReplaceAfter; {
	case hasStandIn:
		return fmt.Sprintf("%s; machine %s is to replace it", note, standIn.Key.ID)
	case !v.Replaceable(machine):
		return note
	case v.NoSpares:
		return fmt.Sprintf("%s; not replaced, as the cloud has no spare machines: %s", note, domain.ReplaceByHand(machine.Key.ID))
	case after == 0:
		return note + "; not replaced, as ha-replace-after is never"
	default:
		return fmt.Sprintf("%s; replaced once it has been so for %s", note, after)
	}
}

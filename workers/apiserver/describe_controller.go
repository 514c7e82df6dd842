package apiserver

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s scene) controllerStatus(machine domain.Controller, instance *musterv1.InstanceStatus) *musterv1.ControllerStatus {
	status := s.voteStatus(machine, instance)
	// Without quorum, the scene also knows of damage that is not on record.
	if seen, found := s.controllers.ByID(machine.Key.ID); found && seen.Controller.Damage != nil {
		status.Message = strings.TrimSuffix(seen.Controller.Damage.String()+"; "+status.GetMessage(), "; ")
	}
	maintenance := machine.Controller.Maintenance
	if maintenance == nil {
		return status
	}
	status.Maintenance = &musterv1.MaintenanceStatus{Left: durationpb.New(maintenance.Left), MayGoDown: maintenance.Clear}
	detail := cmp.Or(status.GetMessage(), machine.Controller.Note)
	switch {
	case !maintenance.Clear:
		detail = cmp.Or(detail, "moving the lead and the votes away")
	case s.health == nil || s.unreachable(machine.Member()):
	case status.GetLeader():
		status.Maintenance.MayGoDown, detail = false, cmp.Or(detail, "handing the lead over")
	default:
		if err := s.controllers.CheckDispensable(machine, s.unreachable); err != nil {
			status.Maintenance.MayGoDown, detail = false, "keep it up: "+err.Error()
		}
	}
	if status.Message = maintenance.String(); detail != "" {
		status.Message += "; " + detail
	}
	return status
}

// voteStatus derives the vote from raft's committed configuration.
func (s scene) voteStatus(machine domain.Controller, instance *musterv1.InstanceStatus) *musterv1.ControllerStatus {
	member, membership := machine.Member(), s.controllers.Membership
	status := &musterv1.ControllerStatus{Member: string(member), Leader: member != "" && member == s.leader}
	if address, known := s.controllers.PeerAddress(machine); known {
		status.PeerAddress = address.String()
	}
	note := machine.Controller.Note
	switch {
	case !machine.WantsRole() && membership.Votes(member):
		status.Vote, status.HaState = musterv1.Vote_VOTE_REMOVING_VOTE, musterv1.HAState_HA_STATE_LEAVING
		status.Message = cmp.Or(note, "giving up its vote")
		return status
	case !machine.WantsRole():
		status.Vote, status.HaState = musterv1.Vote_VOTE_NO_VOTE, musterv1.HAState_HA_STATE_LEAVING
		status.Message = "leaving raft"
		return status
	case membership.Votes(member):
		status.Vote = musterv1.Vote_VOTE_HAS_VOTE
		if len(s.controllers.Machines) > 1 {
			status.HaState = musterv1.HAState_HA_STATE_ENABLED
		}
	case membership.Has(member) && s.isSpare(machine):
		status.Vote, status.HaState = musterv1.Vote_VOTE_NO_VOTE, musterv1.HAState_HA_STATE_STANDBY
	default:
		status.Vote, status.HaState = musterv1.Vote_VOTE_ADDING_VOTE, musterv1.HAState_HA_STATE_PENDING
		status.Message = s.joining(machine, instance)
	}
	// A learner whose agent runs is still joining, however silent its replica.
	stillJoining := status.GetVote() == musterv1.Vote_VOTE_ADDING_VOTE && !s.agentDown(machine.Machine)
	if !stillJoining && (s.unreachable(member) || !membership.Has(member) && s.agentDown(machine.Machine)) {
		status.HaState, status.Message = musterv1.HAState_HA_STATE_DOWN, cmp.Or(note, "unreachable")
	}
	return status
}

// isSpare reports whether a member without a vote is to stay so: it has caught
// up, or is down, and the others hold all the votes that are wanted.
func (s scene) isSpare(machine domain.Controller) bool {
	if health, known := s.health[machine.Member()]; known && !health.CaughtUp && !s.agentDown(machine.Machine) {
		return false
	}
	wanted, votes := s.controllers.Wanted(), 0
	for _, other := range wanted {
		if s.controllers.Membership.Votes(other.Member()) {
			votes++
		}
	}
	return votes >= domain.VotersFor(len(wanted)) && !s.controllers.StandsIn(machine)
}

// joining says how far a controller has come toward its vote.
func (s scene) joining(machine domain.Controller, instance *musterv1.InstanceStatus) string {
	var message string
	_, unfit := s.controllers.ChoosePeerAddress(machine)
	switch {
	case !machine.Started():
		message = "waiting for its agent to start: " + instance.GetMessage()
	case s.controllers.Membership.Has(machine.Member()):
		message = cmp.Or(machine.Controller.Note, "joining raft")
	case !machine.Controller.PeerAddress.IsValid() && unfit != nil:
		message = "waiting for a peer address: " + unfit.Error()
	case machine.Member() == "":
		message = "fetching the controller's binaries"
	default:
		message = "joining raft"
	}
	if s.controllers.StandsIn(machine) {
		message = fmt.Sprintf("replacing machine %s; %s", machine.Controller.Replaces, message)
	}
	return message
}

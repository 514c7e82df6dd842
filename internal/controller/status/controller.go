package status

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (v View) controllerStatus(machine domain.Controller, instance *musterv1.InstanceStatus) *musterv1.ControllerStatus {
	status := v.voteStatus(machine, instance)
	status.Lag = Lag(v.Health[machine.Member()])
	// Without quorum, the view also knows of damage that is not on record.
	if seen, found := v.Controllers.ByID(machine.Key.ID); found && seen.Controller.Damage != nil {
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
	case v.Health == nil || v.unreachable(machine.Member()):
		// Either nothing is known of the others, or it is down already.
	case status.GetLeader():
		status.Maintenance.MayGoDown, detail = false, cmp.Or(detail, "handing the lead over")
	default:
		if err := v.Controllers.CheckDispensable(machine, v.unreachable); err != nil {
			status.Maintenance.MayGoDown, detail = false, "keep it up: "+err.Error()
		}
	}
	if status.Message = maintenance.String(); detail != "" {
		status.Message += "; " + detail
	}
	return status
}

// Lag is 0 for a member that keeps up, and for one that does not answer, whose log the leader cannot know.
func Lag(health domain.Health) uint64 {
	if health.Reachable && diagnosis.Lagging(health) {
		return health.Lag
	}
	return 0
}

// voteStatus derives the vote from raft's committed configuration.
func (v View) voteStatus(machine domain.Controller, instance *musterv1.InstanceStatus) *musterv1.ControllerStatus {
	member, membership := machine.Member(), v.Controllers.Membership
	status := &musterv1.ControllerStatus{Member: string(member), Leader: member != "" && member == v.Leader}
	if address, known := v.Controllers.PeerAddress(machine); known {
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
		if len(v.Controllers.Machines) > 1 {
			status.HaState = musterv1.HAState_HA_STATE_ENABLED
		}
	case membership.Has(member) && v.isSpare(machine):
		status.Vote, status.HaState = musterv1.Vote_VOTE_NO_VOTE, musterv1.HAState_HA_STATE_STANDBY
	default:
		status.Vote, status.HaState = musterv1.Vote_VOTE_ADDING_VOTE, musterv1.HAState_HA_STATE_PENDING
		status.Message = v.joining(machine, instance)
	}
	// A learner whose agent runs is still joining, however silent its replica.
	stillJoining := status.GetVote() == musterv1.Vote_VOTE_ADDING_VOTE && !v.AgentDown(machine.Machine)
	downOutsideRaft := !membership.Has(member) && v.AgentDown(machine.Machine)
	if !stillJoining && (v.unreachable(member) || downOutsideRaft) {
		status.HaState, status.Message = musterv1.HAState_HA_STATE_DOWN, cmp.Or(note, "unreachable")
	}
	return status
}

// isSpare reports whether a member without a vote is to stay so: it has caught
// up, or is down, and the others hold all the votes that are wanted.
func (v View) isSpare(machine domain.Controller) bool {
	if health, known := v.Health[machine.Member()]; known && !health.CaughtUp && !v.AgentDown(machine.Machine) {
		return false
	}
	wanted := v.Controllers.Wanted()
	voters := lists.Filter(wanted, func(other domain.Controller) bool { return v.Controllers.Membership.Votes(other.Member()) })
	return len(voters) >= domain.VotersFor(len(wanted)) && !v.Controllers.StandsIn(machine)
}

// joining says how far a controller has come toward its vote.
func (v View) joining(machine domain.Controller, instance *musterv1.InstanceStatus) string {
	var message string
	_, unfit := v.Controllers.ChoosePeerAddress(machine)
	switch {
	case !machine.Started():
		message = "waiting for its agent to start: " + instance.GetMessage()
	case v.Controllers.Membership.Has(machine.Member()):
		message = cmp.Or(machine.Controller.Note, "joining raft")
	case !machine.Controller.PeerAddress.IsValid() && unfit != nil:
		message = "waiting for a peer address: " + unfit.Error()
	case machine.Member() == "":
		message = "fetching the controller's binaries"
	default:
		message = "joining raft"
	}
	if v.Controllers.StandsIn(machine) {
		message = fmt.Sprintf("replacing machine %s; %s", machine.Controller.Replaces, message)
	}
	return message
}

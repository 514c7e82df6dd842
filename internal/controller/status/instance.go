package status

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (v View) instanceStatus(p domain.Provisioning, attempt domain.Attempt) *musterv1.InstanceStatus {
	instance := attempt.Instance
	status := &musterv1.InstanceStatus{
		Id: string(instance.ID), DisplayName: instance.Name, Zone: instance.Hardware.Zone, Tags: instance.Hardware.Tags,
		Hardware: constraints.FormatHardware(instance.Hardware),
		Since:    timestamppb.New(cmp.Or(attempt.Since, p.Machine.Since)),
	}
	switch {
	case p.Machine.Held:
		status.State = musterv1.InstanceState_INSTANCE_STATE_UNKNOWN
		hold := domain.ExplainHold(v.Model.Name, *p.Machine, attempt)
		status.Message = fmt.Sprintf("held since a restore or a recovery: %s; %s", hold.Reason, hold.Remedy)
	case p.Machine.Life == domain.Dead:
		status.State, status.Message = musterv1.InstanceState_INSTANCE_STATE_RELEASING, "releasing"
		if KeepsInstance(p, attempt) {
			status.Message = "keeping the instance"
		}
		if attempt.Note != "" {
			status.Message += ": " + attempt.Note
		}
		if p.Key.ID.IsContainer() && !p.Machine.Forced {
			status.Message += fmt.Sprintf("; if its host, machine %s, cannot release it: muster remove-machine --force -m %s %s", p.Key.ID.Host(), v.Model.Name, p.Key.ID)
		}
	case p.Machine.Started():
		status.State, status.Message = runningState(attempt)
		// An agent that is attached is better evidence than the cloud's last listing.
		if status.PoweredOff = attempt.PoweredOff() && v.Presence.Of(p.Key.ID) != presence.Attached; status.GetPoweredOff() {
			status.Message = poweredOffMessage(status.GetMessage())
		}
	default:
		status.State, status.Message = v.provisioningState(p, attempt)
	}
	return status
}

func runningState(attempt domain.Attempt) (musterv1.InstanceState, string) {
	switch message := attempt.Instance.Message; {
	case attempt.Lost:
		return musterv1.InstanceState_INSTANCE_STATE_ERROR, "the cloud no longer shows the instance as this machine's"
	case attempt.Instance.State == plugins.StateRunning:
		return musterv1.InstanceState_INSTANCE_STATE_RUNNING, message
	case attempt.Instance.State == plugins.StateBooting, attempt.Instance.State == plugins.StateHeld:
		// The agent is proof enough; the cloud has yet to be asked, or to notice.
		return musterv1.InstanceState_INSTANCE_STATE_RUNNING, ""
	case attempt.Instance.State == plugins.StateStopped:
		return musterv1.InstanceState_INSTANCE_STATE_STOPPED, message
	case attempt.Instance.State == plugins.StateUnknown:
		return musterv1.InstanceState_INSTANCE_STATE_UNKNOWN, message
	default:
		return musterv1.InstanceState_INSTANCE_STATE_ERROR, message
	}
}

// poweredOffMessage adds to what the cloud says of an instance that is off.
func poweredOffMessage(clouds string) string {
	const off = "powered off"
	if strings.Contains(clouds, off) {
		return clouds
	}
	return strings.TrimSuffix(off+": "+clouds, ": ")
}

// provisioningState says what a machine that has never started is waiting for,
// and when that is next tried.
func (v View) provisioningState(p domain.Provisioning, attempt domain.Attempt) (musterv1.InstanceState, string) {
	const (
		pending    = musterv1.InstanceState_INSTANCE_STATE_PENDING
		allocating = musterv1.InstanceState_INSTANCE_STATE_ALLOCATING
		failed     = musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR
	)
	machine, obstacle := p.Machine, p.Machine.Obstacle
	var cause string
	if obstacle != nil {
		// A cloud's message may be a whole sentence.
		cause = strings.TrimSuffix(obstacle.Message, ".")
	}
	switch reprovisioning := p.ReprovisionWait(v.Model.Name); {
	case machine.Life != domain.Alive:
		return pending, "being removed"
	case reprovisioning != "":
		return pending, reprovisioning
	case obstacle != nil && machine.Halted && machine.Adopted != "":
		return failed, cause + "; adopt-machine tries again"
	case obstacle != nil && machine.Halted:
		return failed, fmt.Sprintf("%s; muster has given up. To try again: muster retry-provisioning -m %s %s", cause, v.Model.Name, p.Key.ID)
	case p.Key.ID.IsContainer() && obstacle == nil && attempt.Claim == "":
		return pending, fmt.Sprintf("waiting for its host, machine %s", p.Key.ID.Host())
	case awaitsRetry(p):
		return failed, fmt.Sprintf("%s; retry %d of %d follows within %s",
			cause, machine.Failures, v.Settings.ProvisioningRetries, domain.RetryDelay(machine.Failures))
	case obstacle != nil && obstacle.Kind == domain.PreparingHost:
		return pending, obstacle.Message
	case obstacle != nil && obstacle.Kind == domain.Paused:
		return failed, obstacle.Message
	case obstacle != nil && obstacle.Kind == domain.FailureKind(plugins.NoCapacity):
		return pending, cause + "; looking again within 10s"
	case obstacle != nil:
		return pending, cause + "; trying again within a minute"
	case attempt.Claim == "":
		return pending, "choosing an instance"
	}
	message := "acquiring " + cmp.Or(attempt.NodeName(), "an instance")
	switch {
	case attempt.Phase == domain.Claimed:
	case attempt.Phase == domain.Acquired:
		message = "starting " + attempt.NodeName()
	case attempt.Instance.State == plugins.StateRunning:
		return musterv1.InstanceState_INSTANCE_STATE_RUNNING, "waiting for the agent to join"
	default:
		message = cmp.Or(attempt.Instance.Message, string(attempt.Instance.State))
	}
	if attempt.Number > 1 {
		message = fmt.Sprintf("attempt %d: %s", attempt.Number, message)
	}
	return allocating, message
}

// awaitsRetry reports whether a machine's obstacle is the failure of its last attempt, and the next has yet to begin.
func awaitsRetry(p domain.Provisioning) bool {
	if p.Machine.Obstacle == nil || p.Machine.Claim != "" || len(p.Attempts) == 0 {
		return false
	}
	failure := p.Attempts[len(p.Attempts)-1].Failure
	return failure != nil && *failure == *p.Machine.Obstacle
}

package apiserver

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// scene is what machines are described against. Every status is derived here,
// from control state, and none is stored.
type scene struct {
	controllers domain.Controllers
	model       domain.Model
	settings    config.ModelSettings
	// The rest comes from the leader, and is zero in a watch. A stale answer has only the last known roll.
	leader domain.MemberID
	health map[domain.MemberID]domain.Health
	roll   presence.Roll
}

var lives = map[domain.Life]musterv1.Life{
	domain.Alive: musterv1.Life_LIFE_ALIVE,
	domain.Dying: musterv1.Life_LIFE_DYING,
	domain.Dead:  musterv1.Life_LIFE_DEAD,
}

func (s scene) describe(p domain.Provisioning) *musterv1.Machine {
	machine := *p.Machine
	attempt := shownAttempt(p)
	described := &musterv1.Machine{
		Id:          string(p.Key.ID),
		Life:        lives[machine.Life],
		Agent:       s.agentStatus(machine),
		Instance:    s.instanceStatus(p, attempt),
		Base:        constraints.FormatBase(machine.Base),
		Constraints: machine.Constraints.String(),
		Placement:   machine.Placement.String(),
		Label:       machine.Label,
		Adopted:     machine.Adopted != "",
	}
	if machine.Started() {
		described.Hostname = machine.Agent.Hostname
		described.Base = constraints.FormatBase(cmp.Or(machine.Base, machine.Agent.Base))
	}
	if machine.Life == domain.Alive {
		described.Failure = describeFailure(machine.Obstacle, machine.Halted)
	}
	if machine.Controller != nil {
		described.Controller = s.controllerStatus(domain.Controller{Machine: machine, Attempt: attempt}, described.GetInstance())
	}
	for _, address := range domain.PreferredAddresses(attempt.Instance, s.settings.DefaultSpace) {
		described.Addresses = append(described.Addresses, address.String())
	}
	for _, device := range attempt.Instance.Interfaces {
		shown := &musterv1.NetworkInterface{Name: device.Name, MacAddress: device.MAC, Space: device.Space}
		for _, address := range device.Addresses {
			shown.Addresses = append(shown.Addresses, address.String())
		}
		described.Interfaces = append(described.Interfaces, shown)
	}
	for _, past := range p.Attempts {
		described.Attempts = append(described.Attempts, describeAttempt(p, past))
	}
	return described
}

// shownAttempt is the current attempt, or the one that a dead machine is waiting on.
func shownAttempt(p domain.Provisioning) domain.Attempt {
	attempt, found := p.Current()
	if !found && p.Machine.Life == domain.Dead {
		for _, past := range p.Attempts {
			if !past.Phase.Over() {
				attempt = past
			}
		}
	}
	return attempt
}

func (s scene) unreachable(member domain.MemberID) bool {
	health, known := s.health[member]
	return known && !health.Reachable && health.Silence >= presence.SilentAfter
}

func (s scene) agentDown(machine domain.Machine) bool {
	state := s.roll.Of(machine.Key.ID)
	// A leader that runs release 0.1.0 leaves raft's word on a controller out of its roll.
	return machine.Started() && (state.Down() || state != presence.Attached && s.unreachable(machine.Member()))
}

func (s scene) agentStatus(machine domain.Machine) *musterv1.AgentStatus {
	status := &musterv1.AgentStatus{Since: timestamppb.New(machine.Since)}
	if machine.Started() {
		status.Version = machine.Agent.Version
		if since := s.roll.Since[machine.Key.ID]; machine.Life != domain.Dead && since.After(machine.Since) {
			status.Since = timestamppb.New(since)
		}
	}
	switch {
	case !machine.Started():
		status.State = musterv1.AgentState_AGENT_STATE_PENDING
	case machine.Life == domain.Dead:
		status.State = musterv1.AgentState_AGENT_STATE_STOPPED
	case s.agentDown(machine):
		status.State, status.Message = musterv1.AgentState_AGENT_STATE_DOWN, "agent is not communicating with the server"
	default:
		status.State = musterv1.AgentState_AGENT_STATE_STARTED
	}
	if machine.Life == domain.Dying && machine.Controller == nil && !machine.Held && status.GetMessage() == "" {
		status.Message = "waiting for the agent to stop, or to be seen down"
		if wait := machine.Obstacle; wait != nil && wait.Kind == domain.HasContainers {
			status.Message = wait.Message
		}
	}
	if address := s.roll.Duplicates[machine.Key.ID]; address != "" {
		status.Message = strings.TrimPrefix(status.GetMessage()+"; "+diagnosis.DuplicateNote(address), "; ")
	}
	if note := machineUpgradeNote(s.controllers.Cluster, s.model, machine); note != "" {
		status.Message = strings.TrimPrefix(status.GetMessage()+"; "+note, "; ")
	}
	return status
}

func (s scene) instanceStatus(p domain.Provisioning, attempt domain.Attempt) *musterv1.InstanceStatus {
	instance := attempt.Instance
	status := &musterv1.InstanceStatus{
		Id: string(instance.ID), DisplayName: instance.Name, Zone: instance.Hardware.Zone, Tags: instance.Hardware.Tags,
		Hardware: constraints.FormatHardware(instance.Hardware),
		Since:    timestamppb.New(cmp.Or(attempt.Since, p.Machine.Since)),
	}
	switch {
	case p.Machine.Held:
		status.State = musterv1.InstanceState_INSTANCE_STATE_UNKNOWN
		hold := domain.ExplainHold(s.model.Name, *p.Machine, attempt)
		status.Message = fmt.Sprintf("held since a restore or a recovery: %s; %s", hold.Reason, hold.Remedy)
	case p.Machine.Life == domain.Dead:
		status.State, status.Message = musterv1.InstanceState_INSTANCE_STATE_RELEASING, "releasing"
		if outlives(p, attempt) {
			status.Message = "keeping the instance"
		}
		if attempt.Note != "" {
			status.Message += ": " + attempt.Note
		}
		if p.Key.ID.IsContainer() && !p.Machine.Forced {
			status.Message += fmt.Sprintf("; if its host, machine %s, cannot, remove-machine --force ends the wait", p.Key.ID.Host())
		}
	case p.Machine.Started():
		status.State, status.Message = runningState(attempt)
	default:
		status.State, status.Message = s.provisioningState(p, attempt)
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

// provisioningState says what a machine that has never started is waiting for,
// and when that is next tried.
func (s scene) provisioningState(p domain.Provisioning, attempt domain.Attempt) (musterv1.InstanceState, string) {
	const (
		pending    = musterv1.InstanceState_INSTANCE_STATE_PENDING
		allocating = musterv1.InstanceState_INSTANCE_STATE_ALLOCATING
		failed     = musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR
	)
	machine, obstacle := p.Machine, p.Machine.Obstacle
	justFailed := obstacle != nil && machine.Claim == "" && len(p.Attempts) > 0 &&
		p.Attempts[len(p.Attempts)-1].Failure != nil && *p.Attempts[len(p.Attempts)-1].Failure == *obstacle
	switch {
	case machine.Life != domain.Alive:
		return pending, "being removed"
	case obstacle != nil && machine.Halted && machine.Adopted != "":
		return failed, obstacle.Message + "; adopt-machine tries again"
	case obstacle != nil && machine.Halted:
		return failed, obstacle.Message + "; retry-provisioning tries again"
	case p.Key.ID.IsContainer() && obstacle == nil && attempt.Claim == "":
		return pending, fmt.Sprintf("waiting for its host, machine %s", p.Key.ID.Host())
	case justFailed:
		return failed, fmt.Sprintf("%s; retry %d of %d follows within %s",
			obstacle.Message, machine.Failures, s.settings.ProvisioningRetries, domain.RetryDelay(machine.Failures))
	case obstacle != nil && obstacle.Kind == domain.PreparingHost:
		return pending, obstacle.Message
	case obstacle != nil && obstacle.Kind == domain.Paused:
		return failed, obstacle.Message
	case obstacle != nil && obstacle.Kind == domain.FailureKind(plugins.NoCapacity):
		return pending, obstacle.Message + "; looking again within 10s"
	case obstacle != nil:
		return pending, obstacle.Message + "; trying again within a minute"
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

func describeFailure(failure *domain.Failure, final bool) *musterv1.Failure {
	if failure == nil {
		return nil
	}
	return &musterv1.Failure{Kind: string(failure.Kind), Message: failure.Message, Final: final}
}

func describeAttempt(p domain.Provisioning, attempt domain.Attempt) *musterv1.Attempt {
	described := &musterv1.Attempt{
		Number:     int32(attempt.Number),
		Node:       attempt.NodeName(),
		InstanceId: string(attempt.Instance.ID),
		Failure:    describeFailure(attempt.Failure, false),
		Began:      timestamppb.New(attempt.Began),
		Held:       !attempt.Phase.Over() && attempt.Instance.ID != "",
	}
	isLast := attempt.Claim == p.Attempts[len(p.Attempts)-1].Claim
	switch {
	case attempt.Failure != nil:
		described.Outcome = musterv1.AttemptOutcome_ATTEMPT_OUTCOME_FAILED
	case isLast && p.Machine.Started():
		described.Outcome = musterv1.AttemptOutcome_ATTEMPT_OUTCOME_SUCCEEDED
	case attempt.Phase.UnderWay() && p.Wants(attempt):
		described.Outcome = musterv1.AttemptOutcome_ATTEMPT_OUTCOME_IN_PROGRESS
	default:
		described.Outcome = musterv1.AttemptOutcome_ATTEMPT_OUTCOME_ABANDONED
	}
	return described
}

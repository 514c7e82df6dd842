// Package status derives what users are shown of machines, controllers, models, applications and units.
// No status is stored, and no decision reads one: each is a pure function of the
// stored records and of what the leader observes.
package status

import (
	"cmp"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// View is everything beyond a machine's own records that its status depends on.
type View struct {
	Controllers domain.Controllers
	Model       domain.Model
	Settings    config.ModelSettings
	// LeftBehind has the claims of the machines that a rotation of the CA has left behind.
	LeftBehind map[plugins.Claim]bool

	// The rest comes from the leader, and is zero in a watch. An answer without
	// quorum has only the last known Presence.
	Leader   domain.MemberID
	Health   map[domain.MemberID]domain.Health
	Presence presence.Snapshot
}

const notCommunicating = "agent is not communicating with the server"

var lives = map[domain.Life]musterv1.Life{
	domain.Alive: musterv1.Life_LIFE_ALIVE,
	domain.Dying: musterv1.Life_LIFE_DYING,
	domain.Dead:  musterv1.Life_LIFE_DEAD,
}

// Life returns the API's name for a life.
func Life(life domain.Life) musterv1.Life { return lives[life] }

// Machine returns the status of a machine, which must exist.
func (v View) Machine(p domain.Provisioning) *musterv1.Machine {
	machine := *p.Machine
	attempt := ShownAttempt(p)
	described := &musterv1.Machine{
		Id:          string(p.Key.ID),
		Life:        Life(machine.Life),
		Agent:       v.agentStatus(machine),
		Instance:    v.instanceStatus(p, attempt),
		Base:        constraints.FormatBase(machine.Base),
		Constraints: machine.Constraints.String(),
		Placement:   machine.Placement.String(),
		Label:       machine.Label,
		Adopted:     machine.Adopted != "",
		Locked:      machine.Locked,
		Addresses:   lists.Map(domain.PreferredAddresses(attempt.Instance, v.Settings.DefaultSpace), netip.Addr.String),
		Attempts:    lists.Map(p.Attempts, func(past domain.Attempt) *musterv1.Attempt { return describeAttempt(p, past) }),
	}
	if machine.LockMarkPending(v.Controllers.Cluster.Generation) {
		described.PendingLock = describePendingLock(p)
	}
	if machine.Activity != nil {
		described.Activity = machine.Activity.String()
	}
	if machine.Started() {
		described.BootId = string(machine.Boot())
		described.Hostname = machine.Agent.Hostname
		described.Base = constraints.FormatBase(cmp.Or(machine.Base, machine.Agent.Base))
	}
	if machine.Life == domain.Alive {
		described.Failure = describeFailure(machine.Obstacle, machine.Halted)
	}
	if machine.Controller != nil {
		described.Controller = v.controllerStatus(domain.Controller{Machine: machine, Attempt: attempt}, described.GetInstance())
	}
	for _, device := range attempt.Instance.Interfaces {
		described.Interfaces = append(described.Interfaces, &musterv1.NetworkInterface{
			Name: device.Name, MacAddress: device.MAC, Space: device.Space, Addresses: lists.Map(device.Addresses, netip.Addr.String),
		})
	}
	return described
}

func describePendingLock(p domain.Provisioning) *musterv1.PendingLock {
	current, _ := p.Current()
	mark, message := p.Machine.LockMark, "the cloud may still have the lock"
	switch {
	case !current.CanBearLock() && mark.Wanted:
		return &musterv1.PendingLock{NoInstance: true, Message: "it has no instance now, and its next one gets the lock"}
	case !current.CanBearLock():
		return &musterv1.PendingLock{NoInstance: true, Message: "it has no instance to take the lock off"}
	case mark.Wanted:
		message = "the cloud does not have the lock yet"
	}
	if mark.Note != "" {
		message += ": " + mark.Note
	}
	return &musterv1.PendingLock{Message: message}
}

// ShownAttempt is the current attempt, or the one that a dead machine is waiting on.
func ShownAttempt(p domain.Provisioning) domain.Attempt {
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

// KeepsInstance reports whether an attempt's instance is to be left running when its machine goes.
func KeepsInstance(p domain.Provisioning, attempt domain.Attempt) bool {
	return attempt.Tenure == plugins.Adopted || p.Machine != nil && p.Machine.KeepInstance
}

func (v View) unreachable(member domain.MemberID) bool {
	health, known := v.Health[member]
	return known && presence.Silent(health)
}

// AgentDown reports whether a machine's agent has started, and is now out of contact.
func (v View) AgentDown(machine domain.Machine) bool {
	state := v.Presence.Of(machine.Key.ID)
	// A leader that runs release 0.1.0 does not count a controller that raft cannot reach as down.
	return machine.Started() && (state.Down() || state != presence.Attached && v.unreachable(machine.Member()))
}

func (v View) agentStatus(machine domain.Machine) *musterv1.AgentStatus {
	status := &musterv1.AgentStatus{Since: timestamppb.New(machine.Since)}
	if machine.Started() {
		status.Version = machine.Agent.Version
		if since := v.Presence.Since[machine.Key.ID]; machine.Life != domain.Dead && since.After(machine.Since) {
			status.Since = timestamppb.New(since)
		}
	}
	switch {
	case !machine.Started():
		status.State = musterv1.AgentState_AGENT_STATE_PENDING
	case machine.Life == domain.Dead:
		status.State = musterv1.AgentState_AGENT_STATE_STOPPED
	case v.AgentDown(machine) && v.LeftBehind[machine.Claim]:
		status.State = musterv1.AgentState_AGENT_STATE_DOWN
		status.Message = "left behind by rotate-ca; to let it back in: muster readmit-machine " + string(machine.Key.ID)
	case v.AgentDown(machine):
		status.State, status.Message = musterv1.AgentState_AGENT_STATE_DOWN, notCommunicating
	default:
		status.State = musterv1.AgentState_AGENT_STATE_STARTED
	}
	if machine.Life == domain.Dying && machine.Controller == nil && !machine.Held && status.GetMessage() == "" {
		status.Message = "waiting for the agent to stop, or to be seen down"
		if wait := machine.Obstacle; wait != nil && (wait.Kind == domain.HasContainers || wait.Kind == domain.HasUnits) {
			status.Message = wait.Message
		}
	}
	if address := v.Presence.Duplicates[machine.Key.ID]; address != "" {
		status.Message = strings.TrimPrefix(status.GetMessage()+"; "+diagnosis.DuplicateNote(address), "; ")
	}
	if note := machineUpgradeNote(v.Controllers.Cluster, v.Model, machine); note != "" {
		status.Message = strings.TrimPrefix(status.GetMessage()+"; "+note, "; ")
	}
	return status
}

// HealthOf judges a machine for apply --prune, which removes unhealthy machines first.
func (v View) HealthOf(p domain.Provisioning) declaration.Health {
	state := v.instanceStatus(p, ShownAttempt(p)).GetState()
	instanceFailed := state == musterv1.InstanceState_INSTANCE_STATE_PROVISIONING_ERROR ||
		state == musterv1.InstanceState_INSTANCE_STATE_ERROR || state == musterv1.InstanceState_INSTANCE_STATE_STOPPED
	switch {
	case instanceFailed, p.Machine.Started() && v.Presence.Of(p.Key.ID) == presence.Absent:
		return declaration.Unhealthy
	case p.Machine.Started() && v.Presence.Of(p.Key.ID) != presence.Attached:
		return declaration.Undecided
	default:
		return declaration.Healthy
	}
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

package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// MaxAutoPowerCycles is how many automatic power cycles may be under way in the cluster.
const MaxAutoPowerCycles = 3

// AutoPowerCycle adds an operation for one machine that has stayed down. It is sent for domain.AutomaticUser.
type AutoPowerCycle struct {
	Machine domain.MachineKey `json:"machine"`
	// Claim and Boot are the machine's when it was judged.
	Claim plugins.Claim `json:"claim"`
	Boot  domain.BootID `json:"boot,omitempty"`
	Pace  domain.Pace   `json:"pace"`
	// Seed is random.
	Seed domain.Stamp `json:"seed"`
}

func (c AutoPowerCycle) start() StartRolling {
	return StartRolling{
		Model: c.Machine.Model, Kind: domain.PowerCycleOperation, Machines: []domain.MachineID{c.Machine.ID}, Pace: c.Pace, Seed: c.Seed, OnlyIfDown: true,
	}
}

func (c AutoPowerCycle) apply(tx *tx) (none RollingStarted, _ error) {
	machine, err := tx.Machine(c.Machine)
	if err != nil {
		return none, err
	}
	running, err := tx.AutoPowerCycles()
	switch {
	case err != nil:
		return none, err
	case running >= MaxAutoPowerCycles:
		return none, domain.Conflictf("%d automatic power cycles are under way already", running)
	case machine.Claim != c.Claim || machine.Boot() != c.Boot || machine.InMaintenance():
		return none, domain.Conflictf("machine %s has changed", c.Machine.ID)
	}
	machine.AutoPowerCycled = tx.now
	if err := tx.putMachine(machine); err != nil {
		return none, err
	}
	return c.start().apply(tx)
}

func (c AutoPowerCycle) audit(started RollingStarted, format int) AuditAction {
	return c.start().audit(started, format)
}

// AutoPowerCycles counts the automatic power cycles that are under way.
func (r Reader) AutoPowerCycles() (running int, _ error) {
	operations, err := r.UnfinishedRolling()
	for _, operation := range operations {
		if operation.User == domain.AutomaticUser {
			running++
		}
	}
	return running, err
}

// Engagements returns the rolling operation that each of a model's machines is busy with, and lists a container under its host.
// A user's operation that stopped at a machine which it took down keeps that machine, since the user is to decide what follows.
func (r Reader) Engagements(model domain.ModelUUID) (map[domain.MachineID]domain.OperationID, error) {
	operations, err := r.OpenRolling(model)
	engaged := map[domain.MachineID]domain.OperationID{}
	for _, operation := range operations {
		traits, _ := operation.Kind.Traits()
		awaitsUser := operation.Rolling.Stopped && operation.Rolling.Closed == "" && traits.Interrupts && operation.User != domain.AutomaticUser
		for _, task := range operation.Tasks {
			busy := !task.Status.Ended() && (task.Status != domain.TaskPending || !operation.Rolling.Stopped)
			if !busy && (!awaitsUser || task.Status != domain.TaskFailed) {
				continue
			}
			if id := task.Machine; id.IsContainer() {
				engaged[id.Host()] = operation.ID
			} else {
				engaged[id] = operation.ID
			}
		}
	}
	return engaged, err
}

// checkSwitchable refuses a machine whose power no cloud could switch off and on again.
func (tx *tx) checkSwitchable(machine domain.Machine) error {
	attempt, err := tx.attemptOrZero(machine.Claim)
	if err != nil {
		return err
	}
	membership, err := tx.Membership()
	switch id := machine.Key.ID; {
	case err != nil:
		return err
	case id.IsContainer():
		return domain.NotValidf(`machine %s is a container, and has no power of its own; use "muster reboot", run "lxc restart --force %s" on machine %s, or power-cycle that machine`,
			id, attempt.NodeName(), id.Host())
	case attempt.Lost:
		return domain.Conflictf("the cloud no longer shows %s as the instance of machine %s, so muster leaves its power alone", attempt.NodeName(), id)
	case slices.Equal(membership.Voters(), []domain.MemberID{machine.Member()}):
		return domain.Conflictf(`machine %s is the only controller that votes, so nothing would be left to switch it on; use "muster reboot", or run "muster enable-ha" first`, id)
	}
	return nil
}

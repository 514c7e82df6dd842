package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file joins reprovisioning to rolling operations. Each task names the claim that the operator
// agreed to lose, and wipes no other, however often it is resumed.

// Reinstallation is what reprovisioning would do to one machine.
type Reinstallation struct {
	// Wiped is the machine as it would be once wiped.
	Wiped domain.Machine
	// Attempt has the instance that would be lost. It is zero if the machine is between two.
	Attempt domain.Attempt
	// Containers and Units are those that would come back, or go if they are being removed.
	Containers []domain.MachineID
	Units      []domain.UnitName
}

// Reinstallations says what a command of kind reprovision would do to each of its machines, and changes nothing.
func (r Reader) Reinstallations(c StartRolling, now time.Time) ([]Reinstallation, error) {
	tx := &tx{Reader: r, now: now}
	c.Machines = slices.SortedFunc(slices.Values(distinct(c.Machines)), domain.MachineID.Compare)
	options, err := c.reprovisionOptions(tx)
	if err != nil {
		return nil, err
	}
	plans := make([]Reinstallation, len(c.Machines))
	for i, id := range c.Machines {
		machine, err := c.planReprovisioning(tx, id, *options)
		if err != nil {
			return nil, err
		}
		attempt, attemptErr := r.attemptOrZero(machine.Claim)
		containers, containersErr := r.Containers(machine.Key)
		units, unitsErr := r.unitsWithin(machine.Key)
		if err := cmp.Or(attemptErr, containersErr, unitsErr); err != nil {
			return nil, err
		}
		plans[i] = Reinstallation{Wiped: machine.Wiped(now), Attempt: attempt, Containers: idsOf(containers), Units: unitNames(units)}
	}
	return plans, nil
}

// reprovisionOptions returns what the operation is to store, which is nil for any other kind.
func (c StartRolling) reprovisionOptions(tx *tx) (*domain.ReprovisionOptions, error) {
	if c.Kind != domain.ReprovisionOperation {
		return nil, nil
	}
	options := domain.ReprovisionOptions{NewNode: c.NewNode, Base: c.Base}
	if !c.NewNode || len(c.Machines) == 1 {
		return &options, nil
	}
	for _, id := range lists.Filter(c.Machines, func(id domain.MachineID) bool { return !id.IsContainer() }) {
		p, err := tx.Provisioning(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		if attempt, found := p.Current(); found && p.Machine.Started() {
			options.Avoid = append(options.Avoid, attempt.Instance.ID)
		}
	}
	return &options, nil
}

// asksTheSame reports whether an operation has the options of this command.
func (c StartRolling) asksTheSame(other RollingOperation) bool {
	options := other.Rolling.Reprovision
	return options == nil || options.NewNode == c.NewNode && options.Base == c.Base
}

// planReprovisioning is tx.planReprovisioning for one of the command's machines. A container whose host is another comes back with that.
func (c StartRolling) planReprovisioning(tx *tx, id domain.MachineID, options domain.ReprovisionOptions) (domain.Machine, error) {
	if slices.Contains(c.Machines, id.Host()) {
		if options.Base != (plugins.Base{}) {
			return domain.Machine{}, domain.Conflictf("cannot change the bases of machine %s and its container %s together; reprovision one, and then the other", id.Host(), id)
		}
		options = domain.ReprovisionOptions{}
	}
	return tx.planReprovisioning(domain.MachineKey{Model: c.Model, ID: id}, options)
}

// claimToReplace checks a machine for a reprovisioning, and returns the claim that its task is to wipe.
func (c StartRolling) claimToReplace(tx *tx, id domain.MachineID) (plugins.Claim, error) {
	if c.Kind != domain.ReprovisionOperation {
		return "", nil
	}
	machine, err := c.planReprovisioning(tx, id, domain.ReprovisionOptions{NewNode: c.NewNode, Base: c.Base})
	if err != nil {
		return "", err
	}
	return machine.Reprovisioning.Replaces, nil
}

// amendReprovisioning is for a command whose machines one running operation has wiped, and is waiting for. It changes
// what they ask for, which is how a wait for a node is ended. For any other command the result is zero.
func (c StartRolling) amendReprovisioning(tx *tx, others []RollingOperation) (none RollingStarted, _ error) {
	operation, found := lists.Find(others, func(other RollingOperation) bool {
		named := lists.Filter(other.Tasks, func(task domain.Task) bool {
			return task.Status == domain.TaskRunning && task.Progress.Step == domain.StepAct && slices.Contains(c.Machines, task.Machine)
		})
		return other.Kind == domain.ReprovisionOperation && c.Kind == other.Kind && len(named) == len(c.Machines)
	})
	if !found {
		return none, nil
	}
	for _, id := range c.Machines {
		if machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id}); err != nil || !machine.BeingReinstalled() {
			return none, err
		}
	}
	amended := false
	for _, id := range c.Machines {
		planned, err := c.planReprovisioning(tx, id, domain.ReprovisionOptions{NewNode: c.NewNode, Base: c.Base})
		if err != nil {
			return none, err
		}
		changed, err := tx.reprovision(planned)
		if err != nil {
			return none, err
		}
		amended = amended || changed
	}
	return RollingStarted{Operation: operation.ID, Amended: amended, Repeated: !amended}, nil
}

// reprovision saves a machine that has been given its order. One that has been wiped
// already starts over only if it has failed, or is now to ask for something else.
func (tx *tx) reprovision(planned domain.Machine) (changed bool, _ error) {
	before, err := tx.Machine(planned.Key)
	was, is := before.Reprovisioning, planned.Reprovisioning
	if err != nil || was != nil && was.NewNode == is.NewNode && was.Base == is.Base && !before.Halted {
		return false, err
	}
	return true, tx.beginReprovisioning(planned)
}

// stepReprovisioning does what follows from a change to a task of any kind, and returns the task as it is to be
// saved. The machine is checked before it is drained, and again as it is wiped; a refusal fails the task.
func (tx *tx) stepReprovisioning(model domain.ModelUUID, from domain.TaskStep, task domain.Task) (domain.Task, error) {
	step := task.Progress.Step
	if task.Replaces == "" || task.Status != domain.TaskRunning || step == from || step != domain.StepBefore && step != domain.StepAct {
		return task, nil
	}
	operation, err := tx.Operation(model, task.Operation)
	if err != nil {
		return task, err
	}
	key, options := domain.MachineKey{Model: model, ID: task.Machine}, *operation.Rolling.Reprovision
	if key.ID.IsContainer() {
		options.NewNode, options.Avoid = false, nil
	}
	machine, err := tx.Machine(key)
	switch {
	case err != nil:
	case !task.Progress.Ordered && !machine.Replacing(task.Replaces) && cmp.Or(options.Base, machine.Base) != machine.Base:
		err = domain.Conflictf("it has been made again since the operation began, with another base; reprovision it afresh")
	case !machine.Replacing(task.Replaces):
		err = tx.retryHaltedContainers(key)
	default:
		if machine.BeingReinstalled() && task.Progress.Ordered {
			// An operator may have amended the order since.
			options = domain.ReprovisionOptions{}
		}
		if machine, err = tx.planReprovisioning(key, options); err == nil && step == domain.StepAct {
			_, err = tx.reprovision(machine)
			task.Progress.Ordered = true
		}
	}
	if !domain.IsRefusal(err) {
		return task, err
	}
	task.Status, task.Reason = domain.TaskFailed, cut(err.Error(), domain.MaxTaskMessage)
	return task, AdvanceTask{Turn: ReturnTurn}.changeTurn(tx, key)
}

// retryHaltedContainers is for a task that is resumed after its machine has come back.
func (tx *tx) retryHaltedContainers(host domain.MachineKey) error {
	containers, err := tx.Containers(host)
	for _, container := range containers {
		if container.BeingReinstalled() && container.Halted {
			err = cmp.Or(err, tx.startOver(container))
		}
	}
	return err
}

// endReprovisioning keeps a controller from being wiped once its task has failed, or has been cancelled.
func (tx *tx) endReprovisioning(model domain.ModelUUID, task domain.Task) error {
	if task.Replaces == "" || task.Status == domain.TaskRunning || task.Status == domain.TaskPending {
		return nil
	}
	machine, err := tx.Machine(domain.MachineKey{Model: model, ID: task.Machine})
	switch {
	case domain.IsNotFound(err):
		return nil
	case err != nil, machine.Activity == nil, machine.Activity.Operation != task.Operation:
		return err
	}
	return tx.callOffWipe(machine)
}

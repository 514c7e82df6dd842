package store

import (
	stderrors "errors"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the commands with which the leader takes a rolling operation's tasks forward.

// TurnLength is how long a task's maintenance lasts unless it is renewed, and so how long it may outlast the task.
const TurnLength = 10 * time.Minute

// BeginTasks starts a batch.
type BeginTasks struct {
	Model     domain.ModelUUID   `json:"model"`
	Operation domain.OperationID `json:"operation"`
	Tasks     []domain.TaskID    `json:"tasks"`
}

func (c BeginTasks) apply(tx *tx) (Done, error) {
	operation, err := tx.Operation(c.Model, c.Operation)
	if err != nil {
		return Done{}, err
	}
	if operation.Rolling == nil || operation.Rolling.Stopped {
		return Done{}, domain.Conflictf("operation %d is not rolling", c.Operation)
	}
	for _, id := range c.Tasks {
		task, err := tx.Task(c.Model, id)
		if err != nil {
			return Done{}, err
		}
		if task.Operation != c.Operation || task.Status != domain.TaskPending {
			return Done{}, domain.Conflictf("task %d has changed", id)
		}
		if task.Status = domain.TaskRunning; task.Progress.Step == "" {
			task.Started, task.Progress = tx.now, domain.TaskProgress{Step: domain.StepWait, Then: domain.StepBefore}
		}
		if err := tx.updateMachineTask(c.Model, task); err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}

// TurnChange is what a task does about its controller's maintenance. An operator's own is left alone.
type TurnChange string

// The changes.
const (
	// TakeTurn begins maintenance, or renews it.
	TakeTurn   TurnChange = "take"
	ReturnTurn TurnChange = "return"
)

// AdvanceTask saves what the leader decided for a machine's task, unless the task has changed since.
type AdvanceTask struct {
	Model    domain.ModelUUID    `json:"model"`
	Task     domain.TaskID       `json:"task"`
	Revision int                 `json:"revision"`
	Status   domain.TaskStatus   `json:"status"`
	Reason   string              `json:"reason,omitempty"`
	Progress domain.TaskProgress `json:"progress,omitzero"`
	// Output replaces any of the same step and unit.
	Output *domain.CommandOutput `json:"output,omitempty"`
	Turn   TurnChange            `json:"turn,omitempty"`
	// Unreachable is as in StartMaintenance.
	Unreachable []domain.MemberID `json:"unreachable,omitempty"`
}

func (c AdvanceTask) apply(tx *tx) (Done, error) {
	task, err := tx.Task(c.Model, c.Task)
	switch {
	case err != nil:
		return Done{}, err
	case task.Unit != "" || task.Revision != c.Revision || task.Status.Ended():
		return Done{}, domain.Conflictf("task %d has changed", c.Task)
	}
	if err := c.changeTurn(tx, domain.MachineKey{Model: c.Model, ID: task.Machine}); err != nil {
		return Done{}, err
	}
	if c.Output != nil {
		if err := tx.saveCommandOutput(c.Model, task, *c.Output); err != nil {
			return Done{}, err
		}
	}
	from := task.Progress.Step
	task.Status, task.Reason, task.Progress = c.Status, cut(c.Reason, domain.MaxTaskMessage), c.Progress
	if task, err = tx.stepReprovisioning(c.Model, from, task); err != nil {
		return Done{}, err
	}
	return Done{}, tx.updateMachineTask(c.Model, task)
}

func (c AdvanceTask) changeTurn(tx *tx, key domain.MachineKey) error {
	if c.Turn == "" {
		return nil
	}
	machine, err := tx.Machine(key)
	if err != nil {
		return err
	}
	switch {
	case !machine.InMaintenance() && c.Turn == TakeTurn:
		return c.takeTurn(tx, key)
	case !machine.HoldsTurn():
		return nil
	case c.Turn == TakeTurn:
		machine.Controller.Maintenance.Stamp, machine.Controller.Maintenance.Left = tx.now, TurnLength
	default:
		machine.Controller.Maintenance = nil
	}
	return tx.putMachine(machine)
}

func (c AdvanceTask) takeTurn(tx *tx, key domain.MachineKey) error {
	controllers, err := tx.Controllers()
	if err != nil {
		return err
	}
	if other, found := controllers.InTurn(key.ID); found {
		return domain.Conflictf("it is the turn of machine %s", other.Key.ID)
	}
	if _, err := (StartMaintenance{Machine: key.ID, For: TurnLength, Unreachable: c.Unreachable}).apply(tx); err != nil {
		return err
	}
	machine, err := tx.Machine(key)
	if err != nil {
		return err
	}
	machine.Controller.Maintenance.ForTask = true
	return tx.putMachine(machine)
}

func (tx *tx) saveCommandOutput(model domain.ModelUUID, task domain.Task, latest domain.CommandOutput) error {
	output, err := tx.TaskOutput(model, task.ID)
	if err != nil {
		return err
	}
	size := func(o domain.CommandOutput) int { return rowSize + len(o.Stdout) + len(o.Stderr) + len(o.Message) }
	growth := size(latest)
	if i := slices.IndexFunc(output.Commands, func(o domain.CommandOutput) bool { return o.Step == latest.Step && o.Unit == latest.Unit }); i >= 0 {
		growth -= size(output.Commands[i])
		output.Commands[i] = latest
	} else {
		output.Commands = append(output.Commands, latest)
	}
	return stderrors.Join(
		tx.put(output, `REPLACE INTO task_output (model, task, record) VALUES (?, ?, ?)`, model, task.ID),
		tx.growOperation(model, task.Operation, growth),
	)
}

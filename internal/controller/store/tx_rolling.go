package store

import (
	"encoding/json"
	stderrors "errors"
	"fmt"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads and writes rolling operations. A task that is running is also in its machine's record.

// RollingOperation is one with its commands and its tasks.
type RollingOperation struct {
	domain.Operation
	Scripts domain.Scripts
	Tasks   []domain.Task
}

// UnfinishedRolling returns the rolling operations, of all models, that have a task which has not ended.
func (r Reader) UnfinishedRolling() ([]RollingOperation, error) {
	return r.rolling(`SELECT record FROM operation WHERE finished IS NULL AND record -> '$.rolling' IS NOT NULL ORDER BY model, id`)
}

// OpenRolling returns a model's rolling operations that are unfinished, or that could be resumed.
func (r Reader) OpenRolling(model domain.ModelUUID) ([]RollingOperation, error) {
	return r.rolling(`SELECT record FROM operation WHERE model = ? AND record -> '$.rolling' IS NOT NULL
		AND (finished IS NULL OR record ->> '$.rolling.stopped') ORDER BY id`, model)
}

func (r Reader) rolling(query string, args ...any) ([]RollingOperation, error) {
	operations, err := workloadRecords[domain.Operation](r, query, args...)
	if err != nil {
		return nil, err
	}
	all := make([]RollingOperation, len(operations))
	for i, operation := range operations {
		params, err := r.OperationParams(operation.Model, operation.ID)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(params), &all[i].Scripts); err != nil {
			return nil, errors.Annotatef(err, "reading the commands of operation %d", operation.ID)
		}
		all[i].Operation = operation
		if all[i].Tasks, err = r.Tasks(operation.Model, operation.ID); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (tx *tx) putOperation(operation domain.Operation) error {
	tx.noteChange(RollingOperations())
	tx.noteOperations(operation.Model)
	return tx.put(operation, `UPDATE operation SET record = ?3 WHERE model = ?1 AND id = ?2`, operation.Model, operation.ID)
}

// closeRolling ends the chance to resume an operation.
func (tx *tx) closeRolling(operation domain.Operation, why string) error {
	operation.Rolling.Stopped, operation.Rolling.Closed = false, why
	return tx.putOperation(operation)
}

// closeCancelled is cancel-operation's part for a rolling operation. One that has completed stays as it is.
func (tx *tx) closeCancelled(operation domain.Operation, tasks []domain.Task) error {
	if operation.Rolling == nil || operation.Rolling.Closed != "" || !operation.Rolling.Stopped && domain.OperationStatus(tasks).Ended() {
		return nil
	}
	return tx.closeRolling(operation, "it was cancelled")
}

// dropTask cancels a task that is pending or has failed.
func (tx *tx) dropTask(model domain.ModelUUID, task domain.Task, why string) error {
	if task.Reason != "" {
		why = task.Reason + "; " + why
	}
	task.Status, task.Reason = domain.TaskCancelled, why
	return tx.updateMachineTask(model, task)
}

// updateMachineTask saves a task, and brings its operation and its machine into line. Every change to such a task comes here.
func (tx *tx) updateMachineTask(model domain.ModelUUID, task domain.Task) error {
	operation, err := tx.Operation(model, task.Operation)
	if err != nil {
		return err
	}
	tx.noteChange(RollingOperations())
	task.Revision++
	switch task.Status {
	case domain.TaskPending:
		task.Completed = time.Time{}
		err = tx.exec(`UPDATE operation SET finished = NULL WHERE model = ? AND id = ?`, model, operation.ID)
	case domain.TaskFailed, domain.TaskAborted:
		operation.Rolling.Stopped = operation.Rolling.Closed == ""
		err = tx.putOperation(operation)
	}
	if task.Status.Ended() {
		task.Progress.Waiting = ""
	}
	return stderrors.Join(err, tx.putTask(model, task), tx.endReprovisioning(model, task), tx.showActivity(operation, task))
}

// showActivity keeps a machine's record true to its task. That gives the order to reboot, and withdraws it.
func (tx *tx) showActivity(operation domain.Operation, task domain.Task) error {
	machine, err := tx.Machine(domain.MachineKey{Model: operation.Model, ID: task.Machine})
	if domain.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	before, after := machine.Activity, operation.ActivityOf(task)
	switch {
	case after == nil && (before == nil || before.Operation != operation.ID), after != nil && before != nil && *after == *before:
		return nil
	}
	machine.Activity = after
	return tx.putReport(machine)
}

// closeAllRolling ends every rolling operation in a new generation, whose records may not show what has been done already.
func (tx *tx) closeAllRolling() error {
	const why = "the controllers were restored or recovered"
	operations, err := tx.rolling(`SELECT record FROM operation WHERE record -> '$.rolling' IS NOT NULL
		AND (finished IS NULL OR record ->> '$.rolling.stopped') ORDER BY model, id`)
	if err != nil {
		return err
	}
	for _, operation := range operations {
		if err := tx.closeRolling(operation.Operation, why); err != nil {
			return err
		}
		for _, task := range operation.Tasks {
			if task.Status.Ended() {
				continue
			}
			task.Status, task.Reason = domain.TaskFailed, why+" before the task's end was recorded; it may or may not have run"
			if err := tx.updateMachineTask(operation.Model, task); err != nil {
				return err
			}
		}
	}
	return nil
}

// heldBy is the refusal for a machine that a task has yet to finish with.
func heldBy(model domain.Model, operation RollingOperation, task domain.Task) error {
	pause := ""
	if task.Status == domain.TaskRunning {
		// A machine that hangs as it reboots needs a power cycle, which is no reason to give up on the rest.
		pause = fmt.Sprintf(`stop it there with "muster cancel-task -m %s %d" and resume it later, `, model.Name, task.ID)
	}
	return domain.Conflictf(`operation %d (%s) has yet to finish with machine %s; wait for it with "muster show-operation -m %s %[1]d --watch", %[5]sor end it with "muster cancel-operation -m %[4]s %[1]d"`,
		operation.ID, operation.Kind, task.Machine, model.Name, pause)
}

package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file writes operations and their tasks. A task that has not ended is also in its unit's record.

const (
	operationSequence sequenceName = "operations"
	finishedSequence  sequenceName = "finished operations"
	// rowSize is what a task or a message counts for, besides its text.
	rowSize = 256
)

// nextOperationNumber numbers an operation or a task.
func (tx *tx) nextOperationNumber(model domain.ModelUUID) (int64, error) {
	number, err := tx.nextNumber(model, operationSequence)
	return int64(number) + 1, err
}

func (tx *tx) addOperation(operation domain.Operation, params actionvalues.JSON) (domain.Operation, error) {
	number, err := tx.nextOperationNumber(operation.Model)
	if err != nil {
		return operation, err
	}
	tx.noteOperations(operation.Model)
	operation.ID, operation.User, operation.Enqueued = domain.OperationID(number), tx.origin.User, tx.now
	return operation, stderrors.Join(
		tx.put(operation, `INSERT INTO operation (model, id, size, record) VALUES (?, ?, ?, ?)`, operation.Model, operation.ID, len(params)),
		tx.put(params, `INSERT INTO operation_params (model, operation, record) VALUES (?, ?, ?)`, operation.Model, operation.ID),
	)
}

func (tx *tx) noteOperations(model domain.ModelUUID) {
	tx.noteChange(Topic{subject: operationsSubject, model: model})
}

// growOperation follows each task, message or output that is added.
func (tx *tx) growOperation(model domain.ModelUUID, id domain.OperationID, bytes int) error {
	tx.noteOperations(model)
	return tx.exec(`UPDATE operation SET size = size + ? WHERE model = ? AND id = ?`, bytes, model, id)
}

func (tx *tx) addUnitTask(operation domain.Operation, unit domain.Unit, parallel bool) error {
	number, err := tx.nextOperationNumber(operation.Model)
	if err != nil {
		return err
	}
	task := domain.Task{ID: domain.TaskID(number), Operation: operation.ID, Machine: unit.Machine, Unit: unit.Key.Name, Status: domain.TaskPending}
	after := unit
	after.Tasks = append(slices.Clone(unit.Tasks), domain.UnitTask{ID: task.ID, Action: operation.Action, Parallel: parallel, Status: task.Status})
	return stderrors.Join(
		tx.put(task, `INSERT INTO task (model, id, operation, ended, record) VALUES (?, ?, ?, FALSE, ?)`, operation.Model, task.ID, operation.ID),
		tx.growOperation(operation.Model, operation.ID, rowSize),
		tx.replaceUnit(unit, after),
	)
}

// putTask saves a task, and finishes its operation if it was the last. It leaves the unit's record alone.
func (tx *tx) putTask(model domain.ModelUUID, task domain.Task) error {
	tx.noteOperations(model)
	ended := task.Status.Ended()
	if ended {
		task.Completed = tx.now
	}
	if err := tx.put(task, `UPDATE task SET ended = ?3, record = ?4 WHERE model = ?1 AND id = ?2`, model, task.ID, ended); err != nil || !ended {
		return err
	}
	if more, err := tx.exists(`SELECT 1 FROM task WHERE model = ? AND operation = ? AND ended = FALSE LIMIT 1`, model, task.Operation); more || err != nil {
		return err
	}
	position, err := tx.nextNumber(model, finishedSequence)
	return stderrors.Join(err, tx.exec(`UPDATE operation SET finished = ? WHERE model = ? AND id = ?`, position, model, task.Operation))
}

// updateTask is putTask, and also brings the target's record into line.
func (tx *tx) updateTask(model domain.ModelUUID, task domain.Task) error {
	if task.Unit == "" {
		return tx.updateMachineTask(model, task)
	}
	before, err := tx.Unit(domain.UnitKey{Model: model, Name: task.Unit})
	if err != nil {
		return err
	}
	after := before
	after.Tasks = nil
	for _, held := range before.Tasks {
		if held.ID == task.ID {
			held.Status, held.Started = task.Status, task.Started
		}
		if !held.Status.Ended() {
			after.Tasks = append(after.Tasks, held)
		}
	}
	return stderrors.Join(tx.putTask(model, task), tx.saveAgentsUnit(before, after))
}

// finishTask records the result in a commit, if it has one and the unit is running that task.
// What is past a limit is cut and not refused, since the agent has no other result to send.
func (tx *tx) finishTask(unit domain.Unit, result *domain.TaskResult) error {
	if result == nil || !slices.ContainsFunc(unit.Tasks, func(t domain.UnitTask) bool { return t.ID == result.ID && t.Status != domain.TaskPending }) {
		return nil
	}
	model, output := unit.Key.Model, result.Output
	task, err := tx.Task(model, result.ID)
	if err != nil {
		return err
	}
	task.Status, task.Reason = result.Status, cut(result.Reason, domain.MaxTaskMessage)
	if task.Status != domain.TaskCompleted && task.Status != domain.TaskAborted {
		task.Status = domain.TaskFailed
	}
	if len(output.Results) > domain.MaxActionResults {
		task.Status, task.Reason, output.Results = domain.TaskFailed, "its results were larger than the limit", ""
	}
	output.Stdout, output.Stderr = cut(output.Stdout, domain.MaxTaskOutput), cut(output.Stderr, domain.MaxTaskOutput)
	output.Message = cut(output.Message, domain.MaxTaskMessage)
	return stderrors.Join(
		tx.put(output, `REPLACE INTO task_output (model, task, record) VALUES (?, ?, ?)`, model, task.ID),
		tx.growOperation(model, task.Operation, len(output.Results)+len(output.Stdout)+len(output.Stderr)+len(output.Message)+len(task.Reason)),
		tx.updateTask(model, task),
	)
}

// failTasksOfRemoved ends the tasks of a unit that is being deleted.
func (tx *tx) failTasksOfRemoved(key domain.UnitKey) error {
	unit, err := tx.Unit(key)
	if err != nil && !domain.IsNotFound(err) {
		return err
	}
	for _, held := range unit.Tasks {
		task, err := tx.Task(unit.Key.Model, held.ID)
		if err != nil {
			return err
		}
		task.Status, task.Reason = domain.TaskFailed, "the unit was removed while the task ran"
		if held.Status == domain.TaskPending {
			task.Reason = "the unit was removed before the task began"
		}
		if err := tx.putTask(unit.Key.Model, task); err != nil {
			return err
		}
	}
	return nil
}

// failUnfinishedTasks ends them all in a new generation, whose records may not show that one has already run.
func (tx *tx) failUnfinishedTasks() error {
	units, err := workloadRecords[domain.Unit](tx.Reader, `SELECT record FROM unit WHERE record -> '$.tasks' IS NOT NULL ORDER BY model, application, number`)
	if err != nil {
		return err
	}
	for _, unit := range units {
		for _, held := range unit.Tasks {
			task, err := tx.Task(unit.Key.Model, held.ID)
			if err != nil {
				return err
			}
			task.Status, task.Reason = domain.TaskFailed, "the controllers were restored or recovered before the task's end was recorded; it may or may not have run"
			if err := tx.updateTask(unit.Key.Model, task); err != nil {
				return err
			}
		}
	}
	return nil
}

// pruneOperations deletes the operations that finished first, until the rest are within the limits.
// The last to finish always stays, since a client may be about to read it.
func (tx *tx) pruneOperations(model domain.ModelUUID) error {
	return tx.exec(`DELETE FROM operation WHERE model = ?1 AND id IN (
		SELECT id FROM (
			SELECT id, row_number() OVER newest AS place, sum(size) OVER newest AS total
			FROM operation WHERE model = ?1 AND finished IS NOT NULL WINDOW newest AS (ORDER BY finished DESC)
		) WHERE place > ?2 OR place > 1 AND total > ?3)`, model, domain.KeptOperations, domain.KeptOperationBytes)
}

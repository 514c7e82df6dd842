package store

import (
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads operations and their tasks. Before format 2 there are none.

// Operation finds an operation.
func (r Reader) Operation(model domain.ModelUUID, id domain.OperationID) (domain.Operation, error) {
	return workloadRecord[domain.Operation](r, domain.NotFoundf(`operation %d not found; "muster operations" lists those that are kept`, id),
		`SELECT record FROM operation WHERE model = ? AND id = ?`, model, id)
}

// Operations returns a model's operations, the newest first.
func (r Reader) Operations(model domain.ModelUUID) ([]domain.Operation, error) {
	return workloadRecords[domain.Operation](r, `SELECT record FROM operation WHERE model = ? ORDER BY id DESC`, model)
}

// OperationParams returns an action's parameters.
func (r Reader) OperationParams(model domain.ModelUUID, id domain.OperationID) (actionvalues.JSON, error) {
	return workloadRecord[actionvalues.JSON](r, nil, `SELECT record FROM operation_params WHERE model = ? AND operation = ?`, model, id)
}

// Task finds a task.
func (r Reader) Task(model domain.ModelUUID, id domain.TaskID) (domain.Task, error) {
	return workloadRecord[domain.Task](r, taskNotFound(id), `SELECT record FROM task WHERE model = ? AND id = ?`, model, id)
}

func taskNotFound(id domain.TaskID) error {
	return domain.NotFoundf(`task %d not found; "muster operations" lists those that are kept`, id)
}

// Tasks returns an operation's tasks, in order.
func (r Reader) Tasks(model domain.ModelUUID, id domain.OperationID) ([]domain.Task, error) {
	return workloadRecords[domain.Task](r, `SELECT record FROM task INDEXED BY task_by_operation WHERE model = ? AND operation = ? ORDER BY id`, model, id)
}

// TaskOutput is zero for a task that has none.
func (r Reader) TaskOutput(model domain.ModelUUID, id domain.TaskID) (domain.TaskOutput, error) {
	return workloadRecord[domain.TaskOutput](r, nil, `SELECT record FROM task_output WHERE model = ? AND task = ?`, model, id)
}

// TaskMessages returns what a task has logged, but for the first few.
func (r Reader) TaskMessages(model domain.ModelUUID, id domain.TaskID, skip int) ([]domain.TaskMessage, error) {
	return workloadRecords[domain.TaskMessage](r, `SELECT record FROM task_message WHERE model = ? AND task = ? ORDER BY position LIMIT -1 OFFSET ?`, model, id, skip)
}

// HasUnfinishedOperation reports whether some task of a model has yet to end.
func (r Reader) HasUnfinishedOperation(model domain.ModelUUID) (bool, error) {
	if has, err := r.HasFormat(2); !has {
		return false, err
	}
	return r.exists(`SELECT 1 FROM operation WHERE model = ? AND finished IS NULL LIMIT 1`, model)
}

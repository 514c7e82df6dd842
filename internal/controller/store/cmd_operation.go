package store

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// RunAction adds an operation with a task for each unit, and prunes the model's finished ones.
type RunAction struct {
	Model  domain.ModelUUID  `json:"model"`
	Units  []domain.UnitName `json:"units"`
	Action string            `json:"action"`
	// Params have their defaults, and have been checked against the schema.
	Params actionvalues.JSON `json:"params,omitempty"`
}

// CancelTasks cancels some tasks, or all of an operation's, and returns their ids. One that has ended stays as it is.
type CancelTasks struct {
	Model     domain.ModelUUID   `json:"model"`
	Tasks     []domain.TaskID    `json:"tasks,omitempty"`
	Operation domain.OperationID `json:"operation,omitempty"`
}

// StartTask is an agent's request to run a task. Only one attempt is ever granted, and that one may ask again.
type StartTask struct {
	Claim       plugins.Claim      `json:"claim"`
	Unit        domain.UnitName    `json:"unit"`
	Incarnation domain.Incarnation `json:"incarnation"`
	Task        domain.TaskID      `json:"task"`
	// Attempt is random.
	Attempt domain.Stamp `json:"attempt"`
}

// LogTask records a message from a running task. A repeat changes nothing, and neither does one that comes too late.
type LogTask struct {
	Claim plugins.Claim   `json:"claim"`
	Unit  domain.UnitName `json:"unit"`
	Task  domain.TaskID   `json:"task"`
	// Position counts the task's messages from 0.
	Position int    `json:"position"`
	Text     string `json:"text"`
}

func (c RunAction) apply(tx *tx) (domain.OperationID, error) {
	if _, err := tx.openModel(c.Model); err != nil {
		return 0, err
	}
	names := distinct(c.Units)
	switch {
	case len(names) == 0 || len(names) > domain.MaxOperationTasks:
		return 0, domain.NotValidf("an action runs on from 1 to %d units at a time", domain.MaxOperationTasks)
	case len(c.Params) > domain.MaxActionParams:
		return 0, domain.NotValidf("the parameters take %d bytes as JSON, and the limit is %d", len(c.Params), domain.MaxActionParams)
	}
	operation, err := tx.addOperation(domain.Operation{Model: c.Model, Kind: domain.ActionOperation, Action: c.Action}, c.Params)
	if err != nil {
		return 0, err
	}
	readCharm := once(tx.Charm)
	for _, name := range names {
		unit, err := tx.namedUnit(c.Model, name)
		if err != nil {
			return 0, err
		}
		archive, err := readCharm(unit.Charm.SHA256)
		if err != nil {
			return 0, err
		}
		action, defined := archive.Definition.Actions[c.Action]
		switch {
		case !defined:
			return 0, domain.NotFoundf("action %.130q is not defined for unit %s", c.Action, name)
		case len(unit.Tasks) >= domain.MaxUnitTasks:
			return 0, domain.Conflictf("unit %s already has %d tasks that have not ended, which is the limit; to see them: muster operations --units %[1]s --status pending,running",
				name, domain.MaxUnitTasks)
		}
		if err := tx.addUnitTask(operation, unit, action.Parallel); err != nil {
			return 0, err
		}
	}
	return operation.ID, tx.pruneOperations(c.Model)
}

func (c RunAction) audit(id domain.OperationID, _ int) AuditAction {
	action := AuditAction{Action: "run", Model: c.Model, Units: c.Units, Details: details("action", c.Action)}
	if id != 0 {
		action.Details = details("action", c.Action, "operation", decimal(id))
	}
	return action
}

func (c CancelTasks) apply(tx *tx) ([]domain.TaskID, error) {
	ids := distinct(c.Tasks)
	if c.Operation != 0 {
		operation, err := tx.Operation(c.Model, c.Operation)
		if err != nil {
			return nil, err
		}
		tasks, err := tx.Tasks(c.Model, c.Operation)
		if err != nil {
			return nil, err
		}
		if err := tx.closeCancelled(operation, tasks); err != nil {
			return nil, err
		}
		ids = lists.Map(tasks, func(task domain.Task) domain.TaskID { return task.ID })
	}
	for _, id := range ids {
		task, err := tx.Task(c.Model, id)
		if err != nil {
			return nil, err
		}
		switch task.Status {
		case domain.TaskPending:
			task.Status, task.Reason = domain.TaskCancelled, "cancelled before it began"
		case domain.TaskRunning:
			task.Status = domain.TaskAborting
		default:
			continue
		}
		if err := tx.updateTask(c.Model, task); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (c CancelTasks) audit([]domain.TaskID, int) AuditAction {
	if c.Operation != 0 {
		return AuditAction{Action: "cancel-operation", Model: c.Model, Details: details("operation", decimal(c.Operation))}
	}
	return AuditAction{Action: "cancel-task", Model: c.Model, Details: details("tasks", strings.Join(lists.Map(c.Tasks, decimal), ","))}
}

func decimal[ID ~int64](id ID) string { return strconv.FormatInt(int64(id), 10) }

// heldTask finds a task of one of the claim's units. An agent cannot tell another unit's task from a missing one.
func (tx *tx) heldTask(claim plugins.Claim, name domain.UnitName, id domain.TaskID) (domain.Unit, domain.Task, error) {
	unit, err := tx.heldUnit(claim, name)
	if err != nil {
		return unit, domain.Task{}, err
	}
	task, err := tx.Task(unit.Key.Model, id)
	if err == nil && task.Unit != name {
		return unit, domain.Task{}, taskNotFound(id)
	}
	return unit, task, err
}

func (c StartTask) apply(tx *tx) (Done, error) {
	unit, task, err := tx.heldTask(c.Claim, c.Unit, c.Task)
	switch {
	case err != nil:
		return Done{}, err
	case c.Attempt == "" || len(c.Attempt) > maxWord:
		return Done{}, domain.NotValidf("an attempt has from 1 to %d characters", maxWord)
	case c.Incarnation == "" || c.Incarnation != unit.Incarnation:
		return Done{}, otherIncarnation(c.Unit)
	case task.Status == domain.TaskRunning && task.Attempt == c.Attempt:
		return Done{}, nil
	case task.Status != domain.TaskPending:
		return Done{}, domain.Conflictf("task %d is %s", task.ID, task.Status)
	}
	task.Status, task.Attempt, task.Started = domain.TaskRunning, c.Attempt, tx.now
	return Done{}, tx.updateTask(unit.Key.Model, task)
}

func (c LogTask) apply(tx *tx) (Done, error) {
	unit, task, err := tx.heldTask(c.Claim, c.Unit, c.Task)
	switch {
	case err != nil:
		return Done{}, err
	case c.Position < 0 || c.Position > domain.MaxTaskMessages:
		// The one past the limit says that the rest are dropped.
		return Done{}, domain.NotValidf("a task may log up to %d messages", domain.MaxTaskMessages)
	case !slices.Contains([]domain.TaskStatus{domain.TaskRunning, domain.TaskAborting}, task.Status):
		return Done{}, nil
	}
	model := unit.Key.Model
	if repeat, err := tx.exists(`SELECT 1 FROM task_message WHERE model = ? AND task = ? AND position = ?`, model, task.ID, c.Position); repeat || err != nil {
		return Done{}, err
	}
	message := domain.TaskMessage{At: tx.now, Text: cut(c.Text, domain.MaxTaskMessage)}
	if err := tx.put(message, `INSERT INTO task_message (model, task, position, record) VALUES (?, ?, ?, ?)`, model, task.ID, c.Position); err != nil {
		return Done{}, err
	}
	return Done{}, tx.growOperation(model, task.Operation, rowSize+len(message.Text))
}

package domain

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/plugins"
)

type (
	// OperationID numbers an operation within its model. As in Juju, operations and tasks share one sequence, from 1.
	OperationID int64
	// TaskID numbers a task within its model.
	TaskID int64
)

// OperationKind says what an operation does to each of its targets.
type OperationKind string

// The kinds. All but an action are rolling: they take machines a batch at a time.
const (
	// ActionOperation runs a charm's action on units.
	ActionOperation OperationKind = "action"
	// ExecOperation runs a shell command.
	ExecOperation OperationKind = "exec"
	// RebootOperation has each machine's agent reboot it.
	RebootOperation OperationKind = "reboot"
	// PowerCycleOperation has the cloud switch each machine off and on.
	PowerCycleOperation OperationKind = "power-cycle"
	// ReprovisionOperation wipes each machine, and installs it again under the same number.
	ReprovisionOperation OperationKind = "reprovision"
)

// The limits on operations. Sizes are in bytes.
const (
	// MaxActionParams and MaxActionResults bound the JSON of each.
	MaxActionParams, MaxActionResults = 512 << 10, 1 << 20
	// MaxTaskOutput is how much is kept of each of a task's two streams.
	MaxTaskOutput = 256 << 10
	// MaxTaskMessages and MaxTaskMessage bound what is kept of action-log and action-fail.
	MaxTaskMessages, MaxTaskMessage = 1000, 4096
	// MaxUnitTasks bounds the tasks of one unit that have not ended.
	MaxUnitTasks = 100
	// MaxOperationTasks bounds an operation's targets.
	MaxOperationTasks = 1000
	// KeptOperations and KeptOperationBytes bound a model's finished operations.
	KeptOperations, KeptOperationBytes = 1000, 64 << 20
)

// Operation is the stored intent to do one thing to some targets. Each target has a Task.
type Operation struct {
	Model    ModelUUID     `json:"model"`
	ID       OperationID   `json:"id"`
	Kind     OperationKind `json:"kind"`
	User     UserName      `json:"user,omitempty"`
	Enqueued time.Time     `json:"enqueued"`
	// Action is set for an ActionOperation. Its parameters are stored apart.
	Action string `json:"action,omitempty"`
	// Rolling is set for every other kind. Its parameters are its Scripts.
	Rolling *Rolling `json:"rolling,omitempty"`
}

// TaskStatus is how far a task has come. The words are Juju's.
type TaskStatus string

// The statuses.
const (
	TaskPending TaskStatus = "pending"
	TaskRunning TaskStatus = "running"
	// TaskAborting was cancelled while it ran, and its agent has yet to say that it has ended.
	TaskAborting  TaskStatus = "aborting"
	TaskCompleted TaskStatus = "completed"
	TaskFailed    TaskStatus = "failed"
	// TaskCancelled never began.
	TaskCancelled TaskStatus = "cancelled"
	// TaskAborted was killed by a cancellation.
	TaskAborted TaskStatus = "aborted"
)

// TaskStatuses lists them all. An operation has the first that any of its tasks has.
func TaskStatuses() []TaskStatus {
	return []TaskStatus{TaskRunning, TaskAborting, TaskPending, TaskFailed, TaskAborted, TaskCancelled, TaskCompleted}
}

// Ended reports whether the status is final.
func (s TaskStatus) Ended() bool { return s != TaskPending && s != TaskRunning && s != TaskAborting }

// Task is an operation's work on one target.
type Task struct {
	ID        TaskID      `json:"id"`
	Operation OperationID `json:"operation"`
	Machine   MachineID   `json:"machine"`
	// Unit is "" if the target is the machine itself.
	Unit   UnitName   `json:"unit,omitempty"`
	Status TaskStatus `json:"status"`
	// Reason is muster's account of a task that did not run to its end.
	Reason string `json:"reason,omitempty"`
	// Attempt is what the agent started the task with. No other attempt may run it.
	Attempt   Stamp     `json:"attempt,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"completed,omitzero"`

	// The rest is for a rolling operation. Zone is the machine's when the operation was added.
	Zone string `json:"zone,omitempty"`
	// Contexts has the units in whose hook contexts exec's command runs, in order, with "" for the machine itself.
	Contexts []UnitName `json:"contexts,omitempty"`
	// Replaces is set for a reprovisioning. It is the claim of the only instance that the task may wipe.
	Replaces plugins.Claim `json:"replaces,omitempty"`
	// Revision counts the changes to the task, so that a decision is applied only to what it was made from.
	Revision int          `json:"revision,omitempty"`
	Progress TaskProgress `json:"progress,omitzero"`
}

// OperationStatus sums up an operation's tasks.
func OperationStatus(tasks []Task) TaskStatus {
	for _, status := range TaskStatuses() {
		if slices.ContainsFunc(tasks, func(task Task) bool { return task.Status == status }) {
			return status
		}
	}
	return TaskCompleted
}

// UnitTask is what a unit's record, and so its agent, has of a task that has not ended.
type UnitTask struct {
	ID       TaskID     `json:"id"`
	Action   string     `json:"action"`
	Parallel bool       `json:"parallel,omitempty"`
	Status   TaskStatus `json:"status"`
	// Started is zero while the task is pending.
	Started time.Time `json:"started,omitzero"`
}

// StartedTask returns the task that the unit's agent has begun, if there is one.
func (u Unit) StartedTask() (UnitTask, bool) {
	for _, task := range u.Tasks {
		if task.Status != TaskPending {
			return task, true
		}
	}
	return UnitTask{}, false
}

// TaskOutput is what a task's program gave. It may hold passwords.
type TaskOutput struct {
	// ExitCode is nil if the program was never started, or its end is unknown.
	ExitCode *int              `json:"exit-code,omitempty"`
	Results  actionvalues.JSON `json:"results,omitempty"`
	Stdout   string            `json:"stdout,omitempty"`
	Stderr   string            `json:"stderr,omitempty"`
	// Message is from action-fail.
	Message string `json:"message,omitempty"`
	// Commands is all that a machine's task has.
	Commands []CommandOutput `json:"commands,omitempty"`
}

// TaskResult is how a task ended. It travels in the commit that has the task's other changes.
type TaskResult struct {
	ID     TaskID     `json:"id"`
	Status TaskStatus `json:"status"`
	Reason string     `json:"reason,omitempty"`
	Output TaskOutput `json:"output,omitzero"`
}

// TaskMessage is one from action-log.
type TaskMessage struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

package domain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
)

// The limits and defaults of a rolling operation.
const (
	// DefaultMachineTimeout allows for a slow server's firmware, and MaxMachineTimeout is the longest that a command may run.
	DefaultMachineTimeout, MaxMachineTimeout = 30 * time.Minute, 24 * time.Hour
	// DefaultReprovisionTimeout allows for disks to be erased, and for a deployment to be tried again.
	DefaultReprovisionTimeout = 2 * time.Hour
	// DefaultCheckTimeout allows for a service that listens some time after its unit is active.
	DefaultCheckTimeout = 30 * time.Second
	// MaxCommandOutput is how many bytes are kept of each of a command's two streams. Every controller stores them.
	MaxCommandOutput = 32 << 10
)

// KindTraits is what the rules that rolling operations share need to know of one kind.
type KindTraits struct {
	// Doing is what status calls it: "rebooting".
	Doing string
	// NeedsAgent means that a task fails if its machine is down.
	NeedsAgent bool
	// Interrupts means that the machine goes down, and its containers with it.
	Interrupts bool
}

// Traits returns false for a kind that is not rolling.
func (k OperationKind) Traits() (KindTraits, bool) {
	traits, rolling := map[OperationKind]KindTraits{
		ExecOperation:        {Doing: "running a command", NeedsAgent: true},
		RebootOperation:      {Doing: "rebooting", NeedsAgent: true, Interrupts: true},
		PowerCycleOperation:  {Doing: "power-cycling", Interrupts: true},
		ReprovisionOperation: {Doing: "reprovisioning", Interrupts: true},
	}[k]
	return traits, rolling
}

// Rolling is how an operation takes its machines, and whether it is still to take any.
type Rolling struct {
	Pace
	// Seed is random. The ids of the operation's commands are made from it.
	Seed Stamp `json:"seed"`
	// OnlyIfDown keeps a power cycle from cutting the power of a machine that has come back by itself.
	OnlyIfDown bool `json:"only-if-down,omitempty"`
	// Reprovision is set for that kind.
	Reprovision *ReprovisionOptions `json:"reprovision,omitempty"`
	// Stopped means that a task has failed. No other begins until an operator resumes the operation.
	Stopped bool `json:"stopped,omitempty"`
	// Closed says why the operation can never be resumed, or is "".
	Closed string `json:"closed,omitempty"`
}

// Pace is what an operator chose for a rolling operation, besides its commands.
type Pace struct {
	// Batch is how many machines are taken at a time. With ByZone, 0 means a whole zone.
	Batch int `json:"batch,omitempty"`
	// ByZone finishes one zone before it begins the next.
	ByZone bool `json:"by-zone,omitempty"`
	// Timeout bounds one machine's whole task.
	Timeout time.Duration `json:"timeout"`
	// CommandTimeout bounds exec's command, if it is not 0.
	CommandTimeout time.Duration `json:"command-timeout,omitempty"`
	// CheckTimeout is how long a check that fails is tried again.
	CheckTimeout time.Duration `json:"check-timeout,omitempty"`
}

// Check refuses a pace that cannot be kept.
func (p Pace) Check() error {
	switch {
	case p.Batch < 0 || p.Batch == 0 && !p.ByZone || p.Batch > MaxOperationTasks:
		return NotValidf("a batch has from 1 to %d machines, and not %d", MaxOperationTasks, p.Batch)
	case p.Timeout < time.Second || p.Timeout > MaxMachineTimeout:
		return NotValidf("a machine may be given from 1s to 24h, and not %s", p.Timeout)
	case min(p.CommandTimeout, p.CheckTimeout) < 0 || max(p.CommandTimeout, p.CheckTimeout) > MaxMachineTimeout:
		return NotValidf("a command or a check may be given up to 24h")
	}
	return nil
}

// Scripts are the shell commands of a rolling operation. They may hold passwords, so they are stored as its parameters.
type Scripts struct {
	Before string `json:"before,omitempty"`
	// Command is set for an ExecOperation.
	Command string `json:"command,omitempty"`
	Check   string `json:"check,omitempty"`
}

// TaskStep is how far a machine's task has come.
type TaskStep string

// The steps, in order.
const (
	// StepWait waits until it is safe to take the step in TaskProgress.Then, which is StepBefore or StepAct.
	StepWait TaskStep = "wait"
	// StepBefore runs Scripts.Before.
	StepBefore TaskStep = "before"
	// StepAct does what the operation is for. It ends once a machine that went down has booted.
	StepAct TaskStep = "act"
	// StepRecover waits for the machine's units, its containers and theirs, and a controller's replica.
	StepRecover TaskStep = "recover"
	// StepCheck runs Scripts.Check.
	StepCheck TaskStep = "check"
)

// Name returns what people call a step of one kind of operation.
func (s TaskStep) Name(kind OperationKind) string {
	if s == StepAct {
		return string(kind)
	}
	return string(s)
}

// TaskProgress is the state of a machine's task. It is kept when the task fails, so that resuming repeats no step that succeeded.
type TaskProgress struct {
	// Step is "" until the task first begins.
	Step TaskStep `json:"step,omitempty"`
	Then TaskStep `json:"then,omitempty"`
	// Serial numbers the command, or other call, that the task is making or will make next. Each is made at most once.
	Serial int `json:"serial,omitempty"`
	// Done counts the task's Contexts in which exec's command has succeeded.
	Done int `json:"done,omitempty"`
	// Ordered means that a reprovisioning has given its machine the order.
	Ordered bool `json:"ordered,omitempty"`
	// Retrying means that the check has failed, or a power call is not done, and that it is to be repeated.
	Retrying bool `json:"retrying,omitempty"`
	// RebootFailure is why the agent last failed to reboot its machine.
	RebootFailure string `json:"reboot-failure,omitempty"`
	// Power is for a PowerCycleOperation.
	Power PowerStage `json:"power,omitempty"`
	// CutInDoubt means that a request to cut the power went unanswered, so that the cloud could still act on it.
	CutInDoubt bool `json:"cut-in-doubt,omitempty"`
	// Boots has the boot that the machine, and each container that is to come back with it, was in after StepBefore.
	// It is nil until then.
	Boots map[MachineID]BootID `json:"boots,omitempty"`
	// Unwell has the state of each unit that was not active when the task began. Such a unit need be no better afterwards.
	// A wipe clears a unit's status, so a reprovisioning also lists those that had set theirs to active.
	Unwell map[UnitName]WorkloadState `json:"unwell,omitempty"`
	// Waiting tells people what the task waits for.
	Waiting string `json:"waiting,omitempty"`
}

// CommandOutput is what one of a machine task's commands gave, the last time that it ran.
type CommandOutput struct {
	Step TaskStep `json:"step"`
	// Unit is set if it ran in a hook context.
	Unit UnitName `json:"unit,omitempty"`
	// ExitCode is nil if it did not exit by itself. Ending and Message then say what happened.
	ExitCode *int          `json:"exit-code,omitempty"`
	Ending   CommandEnding `json:"ending,omitempty"`
	Message  string        `json:"message,omitempty"`
	Stdout   string        `json:"stdout,omitempty"`
	Stderr   string        `json:"stderr,omitempty"`
	// Dropped counts the bytes of output that were not kept.
	Dropped uint64 `json:"dropped,omitempty"`
}

// CommandEnding is what became of a command that did not exit by itself. It is "" if that is not known.
type CommandEnding string

// The endings.
const (
	CommandTimedOut    CommandEnding = "timed-out"
	CommandInterrupted CommandEnding = "interrupted"
	CommandNotRun      CommandEnding = "not-run"
)

// Succeeded reports whether the command exited with 0.
func (o CommandOutput) Succeeded() bool { return o.ExitCode != nil && *o.ExitCode == 0 }

// Activity is what a machine's record has of the task that is running on it.
type Activity struct {
	Operation OperationID   `json:"operation"`
	Kind      OperationKind `json:"kind"`
	// RebootFrom orders the agent to reboot if it is in that boot.
	RebootFrom BootID `json:"reboot-from,omitempty"`
}

// String says what status shows.
func (a Activity) String() string {
	traits, _ := a.Kind.Traits()
	return fmt.Sprintf("%s (operation %d)", traits.Doing, a.Operation)
}

// Boot returns the boot that the machine's agent last reported, or "".
func (m Machine) Boot() BootID {
	if m.Agent == nil {
		return ""
	}
	return m.Agent.Boot
}

// SameKernel reports whether two boots differ at most by a restart of an agent that shares its host.
func (b BootID) SameKernel(other BootID) bool {
	kernel, _, _ := strings.Cut(string(b), "+")
	otherKernel, _, _ := strings.Cut(string(other), "+")
	return kernel == otherKernel
}

// Resumed returns where a task that failed goes on from: the same step, once that is safe again, with a new command.
func (p TaskProgress) Resumed() TaskProgress {
	if p.Step == StepBefore || p.Step == StepAct {
		p.Step, p.Then = StepWait, p.Step
	}
	p.Serial, p.Retrying, p.RebootFailure = p.Serial+1, false, ""
	return p
}

// UnderWay reports whether a task has begun, and has not ended.
func (t Task) UnderWay() bool { return t.Status == TaskRunning || t.Status == TaskAborting }

// ActivityOf returns what a task's machine is to show, or nil.
func (o Operation) ActivityOf(task Task) *Activity {
	if !task.UnderWay() {
		return nil
	}
	activity := &Activity{Operation: o.ID, Kind: o.Kind}
	if o.Kind == RebootOperation && task.Status == TaskRunning && task.Progress.Step == StepAct {
		activity.RebootFrom = task.Progress.Boots[task.Machine]
	}
	return activity
}

// Status sums up an operation's tasks. A rolling one is running between its batches,
// has failed while it is stopped, and completes without the machines that were left out.
func (o Operation) Status(tasks []Task) TaskStatus {
	status := OperationStatus(tasks)
	switch {
	case o.Rolling == nil:
		return status
	case status == TaskPending && o.Rolling.Stopped:
		return TaskFailed
	case status == TaskPending && slices.ContainsFunc(tasks, func(task Task) bool { return task.Progress.Step != "" }):
		return TaskRunning
	case status == TaskCancelled && o.Rolling.Closed == "" && slices.ContainsFunc(tasks, func(task Task) bool { return task.Status == TaskCompleted }):
		return TaskCompleted
	}
	return status
}

// HoldsTurn reports whether the machine is a controller in the maintenance that a task began.
func (m Machine) HoldsTurn() bool { return m.InMaintenance() && m.Controller.Maintenance.ForTask }

// InTurn finds a controller, other than the one given, that a running task has in maintenance.
func (c Controllers) InTurn(except MachineID) (Controller, bool) {
	return lists.Find(c.Machines, func(other Controller) bool {
		return other.Key.ID != except && other.InMaintenance() && other.Activity != nil
	})
}

package store

import (
	"cmp"
	stderrors "errors"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/plugins"
)

// This file has the commands with which operators start and resume rolling operations.

// StartRolling adds a rolling operation with a task for each machine, and prunes the model's finished ones.
type StartRolling struct {
	Model    domain.ModelUUID     `json:"model"`
	Kind     domain.OperationKind `json:"kind"`
	Machines []domain.MachineID   `json:"machines"`
	// Contexts is set for an ExecOperation, as in domain.Task.
	Contexts map[domain.MachineID][]domain.UnitName `json:"contexts,omitempty"`
	Pace     domain.Pace                            `json:"pace"`
	Scripts  domain.Scripts                         `json:"scripts,omitzero"`
	// OnlyIfDown is as in domain.Rolling.
	OnlyIfDown bool `json:"only-if-down,omitempty"`
	// NewNode and Base are for a ReprovisionOperation.
	NewNode bool         `json:"new-node,omitempty"`
	Base    plugins.Base `json:"base,omitzero"`
	// Program is all that the audit log has of exec's command.
	Program string `json:"program,omitempty"`
	// Seed is random.
	Seed domain.Stamp `json:"seed"`
}

// RollingStarted is the result of StartRolling.
type RollingStarted struct {
	Operation domain.OperationID `json:"operation"`
	// Repeated means that the same operation was under way, so none was added.
	Repeated bool `json:"repeated,omitempty"`
	// Amended means that the operation had wiped the machines already, and that they now ask for something else.
	Amended bool `json:"amended,omitempty"`
}

func (c StartRolling) apply(tx *tx) (none RollingStarted, _ error) {
	info, err := tx.openModel(c.Model)
	if err != nil {
		return none, err
	}
	c.Machines = slices.SortedFunc(slices.Values(distinct(c.Machines)), domain.MachineID.Compare)
	if _, rolling := c.Kind.Traits(); !rolling {
		return none, domain.NotValidf("%.40q is not a kind of rolling operation", c.Kind)
	}
	if len(c.Machines) == 0 || len(c.Machines) > domain.MaxOperationTasks {
		return none, domain.NotValidf("an operation takes from 1 to %d machines", domain.MaxOperationTasks)
	}
	if err := c.Pace.Check(); err != nil {
		return none, err
	}
	others, err := tx.OpenRolling(c.Model)
	if err != nil {
		return none, err
	}
	if same, found := lists.Find(others, c.repeats); found {
		return RollingStarted{Operation: same.ID, Repeated: true}, nil
	}
	if amended, err := c.amendReprovisioning(tx, others); amended.Operation != 0 || err != nil {
		return amended, err
	}
	tasks, err := c.plan(tx)
	if err != nil {
		return none, err
	}
	if err := cmp.Or(checkFree(info.Model, others, c.Machines), c.checkNotDone(info.Model, others)); err != nil {
		return none, err
	}
	id, err := c.add(tx, tasks)
	if err != nil {
		return none, err
	}
	return RollingStarted{Operation: id}, stderrors.Join(c.takeOver(tx, others, id), tx.pruneOperations(c.Model))
}

func (c StartRolling) repeats(other RollingOperation) bool {
	sameTarget := func(task domain.Task) bool {
		return slices.Contains(c.Machines, task.Machine) && slices.Equal(task.Contexts, c.Contexts[task.Machine])
	}
	return other.Kind == c.Kind && !other.Rolling.Stopped && other.Rolling.Closed == "" && other.Rolling.Pace == c.Pace && other.Scripts == c.Scripts &&
		c.asksTheSame(other) && len(other.Tasks) == len(c.Machines) && len(lists.Filter(other.Tasks, sameTarget)) == len(c.Machines)
}

// plan returns the tasks, in the order that they are to be taken.
func (c StartRolling) plan(tx *tx) ([]domain.Task, error) {
	tasks := make([]domain.Task, len(c.Machines))
	for i, id := range c.Machines {
		machine, err := tx.Machine(domain.MachineKey{Model: c.Model, ID: id})
		if err != nil {
			return nil, err
		}
		replaces, err := c.claimToReplace(tx, id)
		if err != nil {
			return nil, err
		}
		if err := c.checkTarget(machine); err != nil {
			return nil, err
		}
		if c.Kind == domain.PowerCycleOperation {
			if err := tx.checkSwitchable(machine); err != nil {
				return nil, err
			}
		}
		if id.IsContainer() {
			if machine, err = tx.Machine(machine.Key.Host()); err != nil {
				return nil, err
			}
		}
		attempt, err := tx.attemptOrZero(machine.Claim)
		if err != nil {
			return nil, err
		}
		tasks[i] = domain.Task{Machine: id, Status: domain.TaskPending, Zone: attempt.Zone(), Contexts: c.Contexts[id], Replaces: replaces}
	}
	if c.Pace.ByZone {
		slices.SortStableFunc(tasks, func(a, b domain.Task) int { return cmp.Compare(a.Zone, b.Zone) })
	}
	return tasks, nil
}

// checkTarget refuses a machine that this kind of operation cannot be carried out on.
func (c StartRolling) checkTarget(machine domain.Machine) error {
	switch id := machine.Key.ID; {
	case machine.Life != domain.Alive:
		return domain.Conflictf("machine %s is being removed; leave it out", id)
	case !machine.Started() && c.Kind != domain.ReprovisionOperation:
		return domain.Conflictf("machine %s has not started; wait for it, or leave it out", id)
	case c.Kind == domain.RebootOperation && !AgentRunsUnits(machine):
		return domain.Conflictf(`the agent of machine %s is too old to reboot it; run "muster upgrade-model" first`, id)
	}
	return nil
}

func (c StartRolling) add(tx *tx, tasks []domain.Task) (domain.OperationID, error) {
	scripts, err := storedjson.Marshal(c.Scripts)
	if err != nil {
		return 0, err
	}
	operation := domain.Operation{Model: c.Model, Kind: c.Kind, Rolling: &domain.Rolling{Pace: c.Pace, Seed: c.Seed, OnlyIfDown: c.OnlyIfDown}}
	if operation.Rolling.Reprovision, err = c.reprovisionOptions(tx); err != nil {
		return 0, err
	}
	if operation, err = tx.addOperation(operation, actionvalues.JSON(scripts)); err != nil {
		return 0, err
	}
	for _, task := range tasks {
		number, err := tx.nextOperationNumber(c.Model)
		if err != nil {
			return 0, err
		}
		task.ID, task.Operation = domain.TaskID(number), operation.ID
		if err := tx.put(task, `INSERT INTO task (model, id, operation, ended, record) VALUES (?, ?, ?, FALSE, ?)`, c.Model, task.ID, operation.ID); err != nil {
			return 0, err
		}
	}
	tx.noteChange(RollingOperations())
	return operation.ID, tx.growOperation(c.Model, operation.ID, rowSize*len(tasks))
}

// checkFree refuses machines that another operation has yet to finish with. A host and its containers count
// as one. An operation that has stopped holds none that it has not begun, so that the cause can be put right.
func checkFree(model domain.Model, others []RollingOperation, machines []domain.MachineID) error {
	wanted, hosts := map[domain.MachineID]bool{}, map[domain.MachineID]bool{}
	for _, id := range machines {
		wanted[id], hosts[id.Host()] = true, true
	}
	for _, other := range others {
		for _, task := range other.Tasks {
			holds := !task.Status.Ended() && (task.Status != domain.TaskPending || !other.Rolling.Stopped)
			if holds && (wanted[task.Machine] || wanted[task.Machine.Host()] || hosts[task.Machine]) {
				return heldBy(model, other, task)
			}
		}
	}
	return nil
}

// continues reports whether this is another try at what a stopped operation was for. A command is not, as it may be any other.
func (c StartRolling) continues(other RollingOperation) bool {
	return other.Rolling.Stopped && other.Kind == c.Kind && c.Kind != domain.ExecOperation
}

// checkNotDone keeps a command that is repeated after its operation stopped from taking the first machines down again.
func (c StartRolling) checkNotDone(model domain.Model, others []RollingOperation) error {
	for _, other := range lists.Filter(others, c.continues) {
		named := lists.Filter(other.Tasks, func(task domain.Task) bool { return slices.Contains(c.Machines, task.Machine) })
		done, found := lists.Find(named, func(task domain.Task) bool { return task.Status == domain.TaskCompleted })
		if found && slices.ContainsFunc(named, isOutstanding) {
			return domain.Conflictf(`operation %d (%s) has done machine %s already, and has stopped; go on with "muster resume-operation -m %s %[1]d", or run "muster cancel-operation -m %[4]s %[1]d" and then start afresh`,
				other.ID, other.Kind, done.Machine, model.Name)
		}
	}
	return nil
}

// isOutstanding reports whether resuming its operation would run a task.
func isOutstanding(task domain.Task) bool {
	return task.Status == domain.TaskPending || task.Status == domain.TaskFailed || task.Status == domain.TaskAborted
}

// takes reports whether the command takes over a task of an operation that it continues.
func (c StartRolling) takes(task domain.Task) bool {
	return isOutstanding(task) && slices.Contains(c.Machines, task.Machine)
}

// takeOver keeps a stopped operation from doing again, when it is resumed, what this one does.
func (c StartRolling) takeOver(tx *tx, others []RollingOperation, id domain.OperationID) error {
	for _, other := range lists.Filter(others, c.continues) {
		left := false
		for _, task := range other.Tasks {
			if !c.takes(task) {
				left = left || isOutstanding(task) || !task.Status.Ended()
			} else if err := tx.dropTask(c.Model, task, fmt.Sprintf("operation %d took over", id)); err != nil {
				return err
			}
		}
		if !left {
			if err := tx.closeRolling(other.Operation, fmt.Sprintf("operation %d took over", id)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c StartRolling) audit(started RollingStarted, _ int) AuditAction {
	// The commands are left out, since they may hold a secret.
	action := AuditAction{Action: string(c.Kind), Model: c.Model, Machines: c.Machines, Details: details(
		"batch", decimal(int64(c.Pace.Batch)), "by-zone", ifSet(c.Pace.ByZone), "before", ifSet(c.Scripts.Before != ""),
		"check", ifSet(c.Scripts.Check != ""), "repeated", ifSet(started.Repeated), "program", c.Program,
		"new-node", ifSet(c.NewNode), "base", constraints.FormatBase(c.Base),
	)}
	if started.Operation != 0 {
		action.Details["operation"] = decimal(started.Operation)
	}
	return action
}

// ResumeOperation lets a stopped operation go on, and reports whether it had stopped.
// Each task that failed takes the step that failed again.
type ResumeOperation struct {
	Model     domain.ModelUUID   `json:"model"`
	Operation domain.OperationID `json:"operation"`
	// SkipFailed cancels those tasks instead.
	SkipFailed bool `json:"skip-failed,omitempty"`
}

func (c ResumeOperation) apply(tx *tx) (bool, error) {
	info, err := tx.openModel(c.Model)
	if err != nil {
		return false, err
	}
	operation, err := tx.Operation(c.Model, c.Operation)
	switch {
	case err != nil:
		return false, err
	case operation.Rolling == nil:
		return false, domain.NotValidf(`operation %d ran an action, which cannot be resumed; run it again with "muster run"`, c.Operation)
	case operation.Rolling.Closed != "":
		return false, domain.Conflictf("operation %d cannot be resumed: %s; start a new one for the machines that are left", c.Operation, operation.Rolling.Closed)
	case !operation.Rolling.Stopped:
		return false, nil
	}
	open, err := tx.OpenRolling(c.Model)
	if err != nil {
		return false, err
	}
	own, _ := lists.Find(open, func(o RollingOperation) bool { return o.ID == c.Operation })
	var machines []domain.MachineID
	for _, task := range lists.Filter(own.Tasks, isOutstanding) {
		switch {
		case task.Status == domain.TaskPending:
			machines = append(machines, task.Machine)
		case c.SkipFailed:
			err = tx.dropTask(c.Model, task, "skipped")
		default:
			machines = append(machines, task.Machine)
			task.Status, task.Reason, task.Progress = domain.TaskPending, "", task.Progress.Resumed()
			err = tx.updateMachineTask(c.Model, task)
		}
		if err != nil {
			return false, err
		}
	}
	if err := checkFree(info.Model, lists.Filter(open, func(o RollingOperation) bool { return o.ID != c.Operation }), machines); err != nil {
		return false, err
	}
	operation.Rolling.Stopped = false
	return true, tx.putOperation(operation)
}

func (c ResumeOperation) audit(bool, int) AuditAction {
	return AuditAction{Action: "resume-operation", Model: c.Model, Details: details("operation", decimal(c.Operation), "skip-failed", ifSet(c.SkipFailed))}
}

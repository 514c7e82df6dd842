package operationcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the dry runs of starting and cancelling. Their lines hold no time or progress,
// so that two runs differ only if the commands would do different things.

const batchesUsage = "show the batches, and what goes down with each machine, and change nothing"

// showBatches is the dry run of a reboot or a power cycle.
func showBatches(ctx context.Context, env *command.Env, conn *command.Conn, request *musterv1.StartRollingRequest) error {
	request.Model, request.DryRun = conn.Model, true
	plan, err := command.Call(ctx, conn.Operations().StartRolling, request)
	if err != nil {
		return err
	}
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, request.GetMachines()...)
	if err != nil {
		return err
	}
	var lines []string
	for i, batch := range plan.GetBatches() {
		for _, target := range batch.GetTargets() {
			lines = append(lines, fmt.Sprintf("batch %d of %d: %s", i+1, len(plan.GetBatches()), describeTarget(machines, request, target)))
		}
	}
	return env.PrintDryRun(append(lines, describeOthers(machines, plan)...))
}

func describeTarget(machines describe.Machines, request *musterv1.StartRollingRequest, target *musterv1.RollingTarget) string {
	line := fmt.Sprintf("will %s %s", request.GetKind(), machines.Name(target.GetMachine()))
	if request.GetByZone() && target.GetZone() != "" {
		line += " in zone " + target.GetZone()
	}
	if held := occupants(target.GetContainers(), target.GetUnits()); len(held) > 0 {
		line += " with " + strings.Join(held, ", ")
	}
	if target.GetController() {
		line += "; it is a controller"
	}
	traits, _ := domain.OperationKind(request.GetKind()).Traits()
	switch state := machines.Get(target.GetMachine()).GetAgent().GetState(); {
	case traits.NeedsAgent && state == musterv1.AgentState_AGENT_STATE_DOWN:
		line += "; it is down, so the operation will stop there unless it comes back"
	case !traits.NeedsAgent && state == musterv1.AgentState_AGENT_STATE_STARTED:
		line += "; it is up, and will lose what it has not written to disk"
	}
	return line
}

func occupants(containers, units []string) []string {
	return append(lists.Map(containers, describe.Machine), lists.Map(units, func(unit string) string { return "unit " + unit })...)
}

// describeOthers says how a command bears on the operations that there are already.
func describeOthers(machines describe.Machines, plan *musterv1.StartRollingResponse) []string {
	if operation := plan.GetOperation(); plan.GetRepeated() {
		return lists.Map(operation.GetTasks(), func(task *musterv1.Task) string {
			return fmt.Sprintf("operation %d is doing this already, so nothing will be added: %s of %s", operation.GetId(), operation.GetKind(), machines.Name(task.GetMachine()))
		})
	}
	return lists.Map(plan.GetTakesOver(), func(id int64) string {
		return fmt.Sprintf("will take over these machines from operation %d, which has stopped", id)
	})
}

// showCancellation is the dry run of cancel-task and cancel-operation.
func showCancellation(ctx context.Context, env *command.Env, conn *command.Conn, plan *musterv1.CancelTasksResponse) error {
	ids := lists.Map(plan.GetTasks(), (*musterv1.Task).GetMachine)
	machines, err := describe.ReadMachines(ctx, conn, conn.Model, lists.Filter(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id != "" })...)
	if err != nil {
		return err
	}
	var lines []string
	for _, operation := range plan.GetOperations() {
		stops := false
		for _, task := range lists.Filter(plan.GetTasks(), func(task *musterv1.Task) bool { return task.GetOperation() == operation.GetId() }) {
			lines = append(lines, describeCancelled(machines, operation, task))
			stops = stops || task.GetUnit() == "" && domain.TaskStatus(task.GetStatus()) == domain.TaskRunning
		}
		switch {
		case plan.GetCloses():
			lines = append(lines, fmt.Sprintf("will end operation %d for good: it cannot be resumed", operation.GetId()))
		case stops && !operation.GetStopped() && operation.GetClosed() == "":
			lines = append(lines, fmt.Sprintf("will stop operation %d, until resume-operation", operation.GetId()))
		}
	}
	return env.PrintDryRun(lines)
}

func describeCancelled(machines describe.Machines, operation *musterv1.Operation, task *musterv1.Task) string {
	what := operation.GetKind()
	if task.GetUnit() != "" {
		what = fmt.Sprintf("action %s of unit %s", operation.GetAction(), task.GetUnit())
	}
	name := fmt.Sprintf("task %d, %s on %s", task.GetId(), what, machines.Name(task.GetMachine()))
	traits, _ := domain.OperationKind(operation.GetKind()).Traits()
	switch status := domain.TaskStatus(task.GetStatus()); {
	case status.Ended():
		return fmt.Sprintf("will leave %s: it has ended (%s)", name, status)
	case status == domain.TaskAborting:
		return fmt.Sprintf("will leave %s: it is being killed already", name)
	case status == domain.TaskPending && task.GetStep() != "":
		return fmt.Sprintf("will cancel %s: it was resumed, and will not go on", name)
	case status == domain.TaskPending:
		return fmt.Sprintf("will cancel %s: it will never run", name)
	case traits.Interrupts:
		return fmt.Sprintf("will kill %s: it is running; a %s that has begun is not undone, waited for or checked", name, operation.GetKind())
	}
	return fmt.Sprintf("will kill %s: it is running", name)
}

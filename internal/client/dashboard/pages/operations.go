package pages

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	operationsListed = 50
	taskParameter    = "task"
)

type operations struct {
	Rows  []operationRow
	Pager pager
}

type operationRow struct {
	ID                            link
	State                         badge
	Summary, User, Time, Progress string
	States                        []share
}

type operationView struct {
	operationRow
	Message, Parameters string
	Buttons             []button
	Tasks               []taskRow
	Pager               pager
	// Task is the one whose output is shown.
	Task *taskView
}

type taskRow struct {
	ID, Target                    link
	State                         badge
	Step, Started, Ended, Message string
}

type taskView struct {
	Title   string
	Missing *message
	// Outputs has a name and a text for each.
	Outputs []fact
}

var taskTones = map[domain.TaskStatus]tone{
	domain.TaskRunning: busy, domain.TaskAborting: busy, domain.TaskCompleted: good, domain.TaskFailed: bad, domain.TaskAborted: bad,
}

func statusBadge(status string) badge {
	return badge{cmp.Or(taskTones[domain.TaskStatus(status)], idle), status}
}

func taskBadge(task *musterv1.Task) badge { return statusBadge(task.GetStatus()) }

func decimal(id int64) string { return strconv.FormatInt(id, 10) }

func (v *view) operationRow(m Model, operation *musterv1.Operation) operationRow {
	tasks := operation.GetTasks()
	done := lists.Filter(tasks, func(task *musterv1.Task) bool { return domain.TaskStatus(task.GetStatus()) == domain.TaskCompleted })
	row := operationRow{
		ID: m.operation(decimal(operation.GetId())), State: statusBadge(operation.GetStatus()), Summary: operation.GetSummary(),
		User: operation.GetUser(), Time: v.time(operation.GetEnqueued()), Progress: fmt.Sprintf("%d of %d done", len(done), len(tasks)),
	}
	// As progress, the bar fills from the left with what is done.
	row.States = tallyInOrder(tasks, taskBadge, []tone{good, bad, busy, idle})
	if isStopped(operation) {
		row.State = badge{bad, "stopped"}
	}
	return row
}

func isStopped(operation *musterv1.Operation) bool {
	return operation.GetStopped() && operation.GetClosed() == ""
}

func operationsPage(v *view, m Model) Page {
	page := int32(min(max(v.number(pageParameter), 1), math.MaxInt32/operationsListed))
	listed := live.Ask(v.Viewer, live.Operations(m.Name, (page-1)*operationsListed, operationsListed))
	if !listed.Known() {
		return unavailable("the operations", listed.Err)
	}
	content := operations{Pager: pager{
		Text:     fmt.Sprint("Page ", page),
		Previous: when(page > 1, v.with(pageParameter, fmt.Sprint(page-1))),
		Next:     when(listed.Value.GetTruncated(), v.with(pageParameter, fmt.Sprint(page+1))),
	}}
	for _, operation := range slices.Backward(listed.Value.GetOperations()) {
		content.Rows = append(content.Rows, v.operationRow(m, operation))
	}
	return Page{template: "operations", Title: "Operations", Content: content}
}

func operationPage(v *view, m Model) Page {
	id, err := strconv.ParseInt(v.PathValue("operation"), 10, 64)
	if err != nil {
		return notFound("There is no such operation", "An operation's id is a number.")
	}
	answer := live.Ask(v.Viewer, live.Operation(m.Name, id))
	if !answer.Known() {
		return unavailable("operation "+decimal(id), answer.Err)
	}
	operation := answer.Value.GetOperation()
	tasks, stopped := operation.GetTasks(), isStopped(operation)
	unfinished := slices.ContainsFunc(tasks, func(task *musterv1.Task) bool { return !domain.TaskStatus(task.GetStatus()).Ended() })
	failed, hasFailed := lists.Find(tasks, func(task *musterv1.Task) bool { return taskBadge(task).Tone == bad })
	content := operationView{
		operationRow: v.operationRow(m, operation), Message: operation.GetClosed(), Parameters: asYAML(operation.GetParams()),
		Buttons: m.offer(
			m.sends(when(stopped, "Resume"), actions.ResumeOperation, target(decimal(id))),
			m.sends(when(stopped, "Skip the failed, and resume"), actions.ResumeOperation, target(decimal(id), "skip-failed")),
			m.sends(when(stopped || unfinished, "Cancel"), actions.CancelOperation, target(decimal(id))),
		),
	}
	if stopped && hasFailed {
		content.Message = fmt.Sprintf("It has stopped at machine %s: %s. Fix the cause, then resume it.", failed.GetMachine(), failed.GetMessage())
	}
	opened, _ := lists.Find(tasks, func(task *musterv1.Task) bool { return task.GetId() == v.number(taskParameter) || len(tasks) == 1 })
	if opened = cmp.Or(opened, failed); opened != nil {
		content.Task = v.taskView(m, opened)
	}
	tasks, content.Pager = paged(v, tasks)
	content.Tasks = lists.Map(tasks, func(task *musterv1.Task) taskRow {
		row := taskRow{
			ID:     link{Text: decimal(task.GetId()), URL: v.with(taskParameter, decimal(task.GetId()), pageParameter, v.parameter(pageParameter)), Current: task == opened},
			Target: link{Text: taskTarget(task), URL: m.machine(task.GetMachine()).URL}, State: taskBadge(task), Step: when(taskBadge(task).Tone != good, task.GetStep()),
			Started: v.time(task.GetStarted()), Ended: v.time(task.GetCompleted()), Message: cmp.Or(task.GetMessage(), task.GetWaiting()),
		}
		if task.GetUnit() != "" {
			row.Target = m.unit(task.GetUnit())
		}
		return row
	})
	return Page{template: "operation", Title: "Operation " + decimal(id), Content: content}
}

func taskTarget(task *musterv1.Task) string {
	return cmp.Or(task.GetUnit(), "machine "+task.GetMachine())
}

func (v *view) taskView(m Model, task *musterv1.Task) *taskView {
	answer := live.Ask(v.Viewer, live.Task(m.Name, task.GetId()))
	seen := answer.Value
	result := &taskView{Title: fmt.Sprintf("Output of task %d, on %s", task.GetId(), taskTarget(task)), Missing: missing("the task", answer)}
	if seen.GetHidden() {
		result.Missing = &message{Title: "The output is hidden", Text: "It may hold passwords, so it is shown only to those who may write to the model."}
	}
	outputs := []fact{
		{Name: "Results", Value: asYAML(seen.GetResults())},
		{Name: "Messages", Value: strings.Join(lists.Map(seen.GetMessages(), func(said *musterv1.TaskMessage) string { return v.time(said.GetAt()) + "  " + said.GetText() }), "\n")},
		{Name: "Standard output", Value: seen.GetStdout()},
		{Name: "Standard error", Value: seen.GetStderr()},
		{Name: "Exit status", Value: when(seen.GetExitCode() != 0, fmt.Sprint(seen.GetExitCode()))},
	}
	for _, output := range seen.GetCommands() {
		ending := cmp.Or(output.GetMessage(), fmt.Sprint("exit status ", output.GetExitCode()))
		outputs = append(outputs, fact{
			Name:  joined(output.GetStep(), output.GetUnit(), ending, when(output.GetDropped() > 0, count(output.GetDropped(), "more byte")+" not kept")),
			Value: cmp.Or(output.GetStdout()+output.GetStderr(), "(no output)"),
		})
	}
	result.Outputs = lists.Map(known(outputs...), func(output fact) fact { return fact{Name: output.Name, Value: termsafe.Text(output.Value)} })
	return result
}

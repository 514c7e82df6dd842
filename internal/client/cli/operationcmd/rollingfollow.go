package operationcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file tells of a rolling operation's progress, and of how it ended.

// FollowCommand returns what to type to follow an operation.
func FollowCommand(conn *command.Conn, operation *musterv1.Operation) string {
	return about(conn, "show-operation", operation) + " --watch"
}

func about(conn *command.Conn, verb string, operation *musterv1.Operation) string {
	return fmt.Sprintf("muster %s -m %s %d", verb, conn.Model, operation.GetId())
}

// Follow tells of each machine's steps until the operation has ended or stopped, and returns an error unless it completed.
// A timeout of 0 is none. onEnd, unless nil, is given each task as it ends. The last that was seen is returned even with an error.
func Follow(ctx context.Context, env *command.Env, conn *command.Conn, operation *musterv1.Operation, timeout time.Duration,
	onEnd func(*musterv1.GetTaskResponse) error,
) (*musterv1.Operation, error) {
	told := map[int64]string{}
	for _, task := range operation.GetTasks() {
		if ended(task.GetStatus()) && onEnd == nil {
			told[task.GetId()] = progressLine(task)
		}
	}
	request := &musterv1.GetOperationRequest{Model: conn.Model, Id: operation.GetId()}
	err := newFollower(env, conn, clockZone{}, cmp.Or(timeout, forever)).poll(ctx, func(ctx context.Context) (bool, error) {
		seen, err := command.Call(ctx, conn.Operations().GetOperation, request)
		if err != nil {
			return false, err
		}
		operation = seen.GetOperation()
		for _, task := range operation.GetTasks() {
			line := progressLine(task)
			if line == "" || line == told[task.GetId()] {
				continue
			}
			if err := tellOutput(ctx, env, conn, task, onEnd); err != nil {
				return false, err
			}
			told[task.GetId()] = line
			env.Infof("machine %s: %s", task.GetMachine(), line)
		}
		return ended(operation.GetStatus()), nil
	})
	switch {
	case errors.Is(err, errStillGoing):
		return operation, errors.Errorf("timed out waiting for operation %d, which goes on; to follow it: %s", operation.GetId(), FollowCommand(conn, operation))
	case err != nil:
		env.Noticef("operation %d goes on; to end it: %s", operation.GetId(), about(conn, "cancel-operation", operation))
		return operation, err
	}
	return operation, verdict(env, conn, operation)
}

// progressLine is "" for a task that has nothing to tell yet.
func progressLine(task *musterv1.Task) string {
	switch {
	case ended(task.GetStatus()):
		return strings.TrimSuffix(task.GetStatus()+": "+task.GetMessage(), ": ")
	case awaitsTurn(task):
		return ""
	}
	return task.GetWaiting()
}

// tellOutput shows what a --before or a --check said, if that failed the task.
func tellOutput(ctx context.Context, env *command.Env, conn *command.Conn, task *musterv1.Task, onEnd func(*musterv1.GetTaskResponse) error) error {
	failed := domain.TaskStatus(task.GetStatus()) == domain.TaskFailed
	if !failed && (onEnd == nil || !ended(task.GetStatus())) {
		return nil
	}
	seen, err := command.Call(ctx, conn.Operations().GetTask, &musterv1.GetTaskRequest{Model: conn.Model, Id: task.GetId()})
	if err != nil {
		return err
	}
	for _, output := range seen.GetCommands() {
		if failed && output.GetStep() == task.GetStep() && (onEnd == nil || output.GetStep() != string(domain.ExecOperation)) {
			for line := range strings.Lines(output.GetStdout() + output.GetStderr()) {
				env.Noticef("machine %s: %s: %s", task.GetMachine(), output.GetStep(), strings.TrimSuffix(line, "\n"))
			}
		}
	}
	if onEnd == nil {
		return nil
	}
	return onEnd(seen)
}

func verdict(env *command.Env, conn *command.Conn, operation *musterv1.Operation) error {
	tasks := operation.GetTasks()
	with := func(statuses ...domain.TaskStatus) (found []*musterv1.Task) {
		for _, status := range statuses {
			found = append(found, lists.Filter(tasks, func(task *musterv1.Task) bool { return task.GetStatus() == string(status) })...)
		}
		return found
	}
	done := fmt.Sprintf("%d of %d done", len(with(domain.TaskCompleted)), len(tasks))
	switch failed := with(domain.TaskFailed, domain.TaskAborted); {
	case operation.GetStopped() && len(failed) > 0:
		return errors.Errorf(`operation %d has stopped at machine %s, with %s: %s; fix the cause and run "%s", add --skip-failed to leave that machine out, or give up with "%s"`,
			operation.GetId(), failed[0].GetMachine(), done, failed[0].GetMessage(), about(conn, "resume-operation", operation), about(conn, "cancel-operation", operation))
	case domain.TaskStatus(operation.GetStatus()) != domain.TaskCompleted:
		return errors.Errorf("operation %d ended with %s: %s", operation.GetId(), done, cmp.Or(operation.GetClosed(), "its tasks were cancelled"))
	}
	env.Infof("Operation %d completed: %s", operation.GetId(), done)
	return nil
}

// awaitsTurn reports whether a task is one of the many that a rolling operation has yet to come to.
func awaitsTurn(task *musterv1.Task) bool {
	return task.GetUnit() == "" && domain.TaskStatus(task.GetStatus()) == domain.TaskPending
}

package uniter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

const errTaskCancelled = errors.ConstError("cancelled while it ran")

func (w *Worker) runTask(ctx context.Context, p pass, held domain.UnitTask) error {
	if !held.Parallel {
		if !w.lockMachine(ctx, p) {
			return nil
		}
		defer w.config.Host.Lock.Release()
	}
	if err := w.save(w.record.BeginTask(w.now(p))); err != nil {
		return err
	}
	task, err := w.startTask(ctx, held)
	if err != nil {
		// A refusal means that the task was cancelled, which the assignment is about to show.
		if unsaved := w.saveOutcome(w.record.End(w.now(p), unitstate.Outcome{Ending: unitstate.Interrupted})); unsaved != nil {
			return unsaved
		}
		return errors.Annotatef(err, "starting task %d", held.ID)
	}
	// The start may have waited for the controllers.
	if latest, known := w.look(); known && latest.Goal.Charm == p.Goal.Charm && latest.Unit.LastHook == p.Unit.LastHook {
		p = latest
	}
	outcome, result := w.executeTask(ctx, p, task)
	w.config.Logger.InfoContext(ctx, "ran an action", "action", held.Action, "task", held.ID, "status", result.Status)
	return w.saveOutcome(w.record.EndTask(w.now(p), outcome, result))
}

// startTask has the controllers grant the task's one run.
func (w *Worker) startTask(ctx context.Context, held domain.UnitTask) (*hookrun.Task, error) {
	unit, id := string(w.config.Unit), int64(held.ID)
	reply, err := ask(ctx, w, w.config.API.StartTask, &musterv1.StartTaskRequest{
		Unit: unit, Incarnation: string(w.record.Incarnation), Task: id, Attempt: domain.NewUUID(),
	})
	if err != nil {
		return nil, err
	}
	params, err := actionvalues.JSON(reply.GetParams()).Decode()
	return &hookrun.Task{ID: held.ID, Action: held.Action, Params: params, Log: func(ctx context.Context, position int, text string) error {
		_, err := ask(ctx, w, w.config.API.LogTask, &musterv1.LogTaskRequest{Unit: unit, Task: id, Position: int32(position), Text: text})
		return err
	}}, err
}

func (w *Worker) executeTask(ctx context.Context, p pass, task *hookrun.Task) (unitstate.Outcome, domain.TaskResult) {
	outlasting, release := w.outlasting(ctx)
	defer release()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	running, kill := context.WithCancelCause(outlasting)
	defer kill(nil)
	watcher.Go(func() {
		if w.awaitCancellation(running, task.ID) {
			kill(errTaskCancelled)
		}
	})

	var stdout, stderr taskOutput
	ran, outcome, err := w.execute(running, p, hookrun.Request{Task: task, Stdout: &stdout, Stderr: &stderr})
	result := domain.TaskResult{ID: task.ID, Status: domain.TaskFailed, Output: domain.TaskOutput{Stdout: stdout.text(), Stderr: stderr.text()}}
	result.Output.Results, result.Output.Message = task.Outcome()
	if err == nil && !ran.Missing {
		result.Output.ExitCode = &ran.ExitCode
	}
	switch {
	case err != nil && errors.Is(context.Cause(running), errTaskCancelled):
		result.Status, result.Reason = domain.TaskAborted, errTaskCancelled.Error()
	case err != nil && running.Err() != nil:
		result.Reason = unitstate.TaskInterrupted
	case err != nil:
		result.Reason = err.Error()
	case ran.Missing:
		result.Reason = fmt.Sprintf("action not implemented on unit %s: its charm has neither dispatch nor actions/%s", w.config.Unit, task.Action)
	case result.Output.Message != "":
	case ran.ExitCode != 0:
		result.Reason = fmt.Sprintf("exit status %d", ran.ExitCode)
	default:
		result.Status = domain.TaskCompleted
	}
	return outcome, result
}

// awaitCancellation returns true once the assignment says that a task is to be killed, or false when the context ends.
func (w *Worker) awaitCancellation(ctx context.Context, id domain.TaskID) bool {
	for {
		p, _ := w.look()
		if slices.ContainsFunc(p.Unit.Tasks, func(task domain.UnitTask) bool { return task.ID == id && task.Status == domain.TaskAborting }) {
			return true
		}
		select {
		case <-p.changed:
		case <-ctx.Done():
			return false
		}
	}
}

// taskOutput keeps the start of one of an action's streams.
type taskOutput struct {
	kept  []byte
	total int
}

func (o *taskOutput) Write(data []byte) (int, error) {
	o.kept = append(o.kept, data[:min(len(data), domain.MaxTaskOutput-len(o.kept))]...)
	o.total += len(data)
	return len(data), nil
}

func (o *taskOutput) text() string {
	text := strings.ToValidUTF8(string(o.kept), "\ufffd")
	if max(o.total, len(text)) <= domain.MaxTaskOutput {
		return text
	}
	note := fmt.Sprintf("\n[the action wrote %d bytes, and the limit is %d; the rest is dropped]\n", o.total, domain.MaxTaskOutput)
	return hooktool.Clip(text, domain.MaxTaskOutput-len(note)) + note
}

package operationcmd

import (
	"context"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// The pause between two looks grows from the first to the second.
	firstPoll, longestPoll = 50 * time.Millisecond, time.Second
	// explainAfter is how long a task waits before the reason is shown. Most waits are over by then.
	explainAfter = 2 * time.Second
	// forever is a wait with no limit.
	forever time.Duration = -1

	errStillGoing = errors.ConstError("the wait has ended first")
)

func ended(status string) bool { return domain.TaskStatus(status).Ended() }

// waitFlags gives a show command --wait and --watch. It returns how long they ask for.
func waitFlags(cmd *cobra.Command, what string) func() time.Duration {
	wait := cmd.Flags().Duration("wait", 0, "wait this long for the "+what+" to end")
	watch := cmd.Flags().Bool("watch", false, "wait for the "+what+" to end, however long that takes")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *watch && cmd.Flags().Changed("wait") {
			return command.Usagef("give --wait or --watch, not both")
		}
		return nil
	}
	return func() time.Duration {
		if *watch {
			return forever
		}
		return max(*wait, 0)
	}
}

// follower watches tasks, and tells of their messages and of what they wait for.
type follower struct {
	env   *command.Env
	conn  *command.Conn
	times clockZone
	// wait is 0 for one look.
	wait      time.Duration
	began     time.Time
	explained map[int64]string
}

func newFollower(env *command.Env, conn *command.Conn, times clockZone, wait time.Duration) *follower {
	return &follower{env: env, conn: conn, times: times, wait: wait, began: time.Now(), explained: map[int64]string{}}
}

// poll calls look until that is done. It outlasts a change of leader, and returns errStillGoing if the wait runs out.
func (f *follower) poll(ctx context.Context, look func(context.Context) (done bool, err error)) error {
	if f.wait == 0 {
		_, err := look(ctx)
		return err
	}
	limited := ctx
	if f.wait > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, f.began.Add(f.wait))
		defer cancel()
	}
	// Even the shortest wait gets one whole look.
	for within, pause, warned := ctx, firstPoll, false; ; within, pause = limited, min(pause*3/2, longestPoll) {
		done, err := look(within)
		switch {
		case err == nil && done:
			return nil
		case err == nil, within.Err() != nil:
		case !apierror.Unanswered(err):
			return err
		case !warned:
			warned = true
			f.env.Warnf("no answer from the controllers; trying again: %s", command.Message(err))
		}
		if !command.Pause(limited, pause) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return errStillGoing
		}
	}
}

func (f *follower) explain(task *musterv1.Task) {
	if why := task.GetWaiting(); why != "" && !awaitsTurn(task) && why != f.explained[task.GetId()] && time.Since(f.began) >= explainAfter {
		f.explained[task.GetId()] = why
		f.env.Infof("task %d on %s: %s", task.GetId(), target(task), why)
	}
}

// task returns the last that was seen of a task, with all its messages, even with an error. That may be nil.
func (f *follower) task(ctx context.Context, id int64) (last *musterv1.GetTaskResponse, _ error) {
	err := f.poll(ctx, func(ctx context.Context) (bool, error) {
		request := &musterv1.GetTaskRequest{Model: f.conn.Model, Id: id, SkipMessages: int32(len(last.GetMessages()))}
		seen, err := command.Call(ctx, f.conn.Operations().GetTask, request)
		if err != nil {
			return false, err
		}
		if f.wait != 0 {
			for _, message := range seen.GetMessages() {
				f.env.Infof("%s %s", f.times.in(message.GetAt()).Format(time.TimeOnly), message.GetText())
			}
			f.explain(seen.GetTask())
		}
		seen.Messages = append(last.GetMessages(), seen.GetMessages()...)
		last = seen
		return ended(seen.GetTask().GetStatus()), nil
	})
	return last, err
}

// operation is task for an operation.
func (f *follower) operation(ctx context.Context, id int64) (last *musterv1.GetOperationResponse, _ error) {
	err := f.poll(ctx, func(ctx context.Context) (bool, error) {
		seen, err := command.Call(ctx, f.conn.Operations().GetOperation, &musterv1.GetOperationRequest{Model: f.conn.Model, Id: id})
		if err != nil {
			return false, err
		}
		for _, task := range seen.GetOperation().GetTasks() {
			f.explain(task)
		}
		last = seen
		return ended(seen.GetOperation().GetStatus()), nil
	})
	return last, err
}

// readTasks reads the messages and output of each task, once.
func readTasks(ctx context.Context, conn *command.Conn, tasks []*musterv1.Task) ([]*musterv1.GetTaskResponse, error) {
	read := make([]*musterv1.GetTaskResponse, len(tasks))
	for i, task := range tasks {
		var err error
		if read[i], err = command.Call(ctx, conn.Operations().GetTask, &musterv1.GetTaskRequest{Model: conn.Model, Id: task.GetId()}); err != nil {
			return nil, err
		}
	}
	return read, nil
}

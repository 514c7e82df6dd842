package operationcmd

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// tasksNamed bounds the tasks that an error names.
const tasksNamed = 10

type taskList = []*musterv1.GetTaskResponse

func runCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run <unit>... <action> [<key>=<value>...]",
		Short: "Run a charm's action on units",
		Long: `Run an action on each of some units, and wait for the results. A unit is such as
web/0, or web/leader. "muster actions" lists an application's actions.

Each value is read as YAML, and dots in a key nest. Arguments override --params.
The parameters are checked against the action's schema before anything runs.

The action goes on if this command ends or its wait runs out: see it with
"muster show-task", and end it with "muster cancel-task". The exit status is 1
if any task does not complete.`,
		Example: `  muster run postgresql/leader create-backup --wait 10m
  muster run web/0 web/1 purge path=/img options.force=true --format json
  muster run web/0 import --params import.yaml --background`,
	}
	flags, times := cmd.Flags(), utcFlag(cmd)
	paramsPath := flags.String("params", "", "read parameters from this YAML `file`")
	asStrings := flags.Bool("string-args", false, "take the arguments' values as text, and not as YAML")
	background := flags.Bool("background", false, "start the action, and do not wait")
	wait := flags.Duration("wait", time.Minute, "how long to wait for the results; a negative time sets no limit")
	for _, name := range []string{"color", "no-color"} {
		flags.Bool(name, false, "has no effect")
		flags.Lookup(name).Hidden = true
	}
	byUnit := func(tasks taskList) map[string]taskDocument {
		documents := map[string]taskDocument{}
		for _, seen := range tasks {
			documents[target(seen.GetTask())] = times.task(seen)
		}
		return documents
	}
	output := command.OutputFlags(env, cmd, "plain", command.WithDocument(byUnit, command.Formats[taskList]{
		"plain": func(w io.Writer, tasks taskList) error {
			if len(tasks) == 1 {
				return writePlain(w, tasks[0])
			}
			return command.YAML(w, byUnit(tasks))
		},
	}))
	request := &musterv1.RunActionRequest{}
	var pairs []string
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		request.Units, request.Action, pairs, err = splitRunArgs(args)
		return err
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *background && flags.Changed("wait") {
			return command.Usagef("give --wait or --background, not both")
		}
		if *wait == 0 {
			// Juju takes this for its default.
			*wait = time.Minute
		}
		params, err := readParams(*paramsPath, pairs, *asStrings)
		if request.Params = string(params); err != nil {
			return err
		}
		return output.CheckWritable()
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		request.Model = conn.Model
		response, err := command.Call(ctx, conn.Operations().RunAction, request)
		if errors.Is(err, errors.NotFound) {
			// jubilant looks for these words.
			return errors.Errorf("%s (not found)", command.Message(err))
		} else if err != nil {
			return err
		}
		operation := response.GetOperation()
		if *background {
			announceScheduled(env, operation)
			if output.Format() == "plain" && len(operation.GetTasks()) == 1 {
				return nil
			}
			return output.Write(withoutOutput(operation.GetTasks()))
		}
		tasks, err := awaitTasks(ctx, newFollower(env, conn, times, *wait), operation)
		if err != nil {
			return err
		}
		if err := output.Write(tasks); err != nil {
			return err
		}
		return failures(conn.Model, tasks)
	})
	return cmd
}

func withoutOutput(tasks []*musterv1.Task) taskList {
	return lists.Map(tasks, func(task *musterv1.Task) *musterv1.GetTaskResponse { return &musterv1.GetTaskResponse{Task: task} })
}

func announceScheduled(env *command.Env, operation *musterv1.Operation) {
	tasks, id := operation.GetTasks(), "<id>"
	if len(tasks) == 1 {
		id = decimal(tasks[0].GetId())
		env.Infof("Scheduled operation %d with task %s", operation.GetId(), id)
	} else {
		env.Infof("Scheduled operation %d with %d tasks", operation.GetId(), len(tasks))
	}
	env.Infof("Check operation status with 'muster show-operation %d'", operation.GetId())
	env.Infof("Check task status with 'muster show-task %s'", id)
}

// awaitTasks follows an operation to its end. A lone task's messages are shown as they come.
func awaitTasks(ctx context.Context, f *follower, operation *musterv1.Operation) (taskList, error) {
	tasks, noun := operation.GetTasks(), "tasks"
	if len(tasks) == 1 {
		noun = "task"
	}
	f.env.Infof("Running operation %d with %d %s", operation.GetId(), len(tasks), noun)
	for _, task := range tasks {
		f.env.Infof("  - task %d on %s", task.GetId(), domain.UnitName(task.GetUnit()).Tag())
	}
	var err error
	if len(tasks) == 1 {
		f.env.Infof("Waiting for task %d...", tasks[0].GetId())
		var seen *musterv1.GetTaskResponse
		if seen, err = f.task(ctx, tasks[0].GetId()); err == nil {
			return taskList{seen}, nil
		} else if seen != nil {
			tasks = []*musterv1.Task{seen.GetTask()}
		}
	} else {
		var seen *musterv1.GetOperationResponse
		if seen, err = f.operation(ctx, operation.GetId()); err == nil {
			return readTasks(ctx, f.conn, tasks)
		} else if seen != nil {
			tasks = seen.GetOperation().GetTasks()
		}
	}
	next := fmt.Sprintf("operation %d goes on. To follow it: muster show-operation -m %s %[1]d --watch; to end it: muster cancel-operation -m %[2]s %[1]d",
		operation.GetId(), f.conn.Model)
	if !errors.Is(err, errStillGoing) {
		f.env.Noticef("%s", next)
		return nil, err
	}
	return nil, errors.Errorf("timed out waiting for results from: %s; %s", unfinished(tasks), next)
}

// unfinished names the targets of the tasks that have not ended, with what they wait for.
func unfinished(tasks []*musterv1.Task) string {
	left := lists.Filter(tasks, func(task *musterv1.Task) bool { return !ended(task.GetStatus()) })
	return lists.Abridge(lists.Map(left, func(task *musterv1.Task) string {
		return fmt.Sprintf("unit %s (%s)", target(task), strings.TrimSuffix(task.GetStatus()+": "+task.GetWaiting(), ": "))
	}), ", ", tasksNamed)
}

// failures has the words that jubilant looks for. It leaves out the charm's message, which may have its other words.
func failures(model string, tasks taskList) error {
	failed := lists.Filter(tasks, func(seen *musterv1.GetTaskResponse) bool {
		return domain.TaskStatus(seen.GetTask().GetStatus()) != domain.TaskCompleted
	})
	if len(failed) == 0 {
		return nil
	}
	described := lists.Map(failed, func(seen *musterv1.GetTaskResponse) string {
		task, how := seen.GetTask(), seen.GetTask().GetStatus()
		if seen.GetExitCode() != 0 {
			how = fmt.Sprintf("return code %d", seen.GetExitCode())
		}
		return fmt.Sprintf("id %d on %s (%s)", task.GetId(), target(task), how)
	})
	return errors.Errorf("task failed: %s; to see why: muster show-task -m %s %d", lists.Abridge(described, ", ", tasksNamed), model, failed[0].GetTask().GetId())
}

package operationcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const cancelEffect = `A pending task never runs. A running one is killed, with its process group, and is
"aborting" until its agent says so. One that has ended stays as it is. A machine
that has begun to reboot goes on, and is not waited for or checked.`

// cancelledTask has the keys of Juju's cancel-task, and Machine and Waiting.
type cancelledTask struct {
	ID        string `json:"id" yaml:"id"`
	Unit      string `json:"unit,omitempty" yaml:"unit,omitempty"`
	Machine   string `json:"machine,omitempty" yaml:"machine,omitempty"`
	Status    string `json:"status" yaml:"status"`
	Completed string `json:"completed at,omitempty" yaml:"completed at,omitempty"`
	Waiting   string `json:"waiting,omitempty" yaml:"waiting,omitempty"`
}

func cancelTaskCommand(env *command.Env) *cobra.Command {
	request := &musterv1.CancelTasksRequest{}
	return withCancel(env, request, &cobra.Command{
		Use:     "cancel-task <id>...",
		Short:   "Cancel pending or running tasks",
		Long:    "Cancel tasks.\n\n" + cancelEffect,
		Example: "  muster cancel-task 2\n  muster cancel-task 4 5",
		Args: cobra.MatchAll(command.Needs("task"), func(_ *cobra.Command, args []string) (err error) {
			request.Tasks = make([]int64, len(args))
			for i, arg := range args {
				if request.Tasks[i], err = parseID("a task", arg); err != nil {
					break
				}
			}
			return err
		}),
	})
}

func cancelOperationCommand(env *command.Env) *cobra.Command {
	request := &musterv1.CancelTasksRequest{}
	return withCancel(env, request, &cobra.Command{
		Use:     "cancel-operation <id>",
		Short:   "Cancel all of an operation's tasks",
		Long:    "Cancel every task of an operation.\n\n" + cancelEffect,
		Example: "  muster cancel-operation 1 --dry-run\n  muster cancel-operation 1",
		Args:    oneID("an operation", &request.Operation),
	})
}

// withCancel has a command send the request that its arguments fill in.
func withCancel(env *command.Env, request *musterv1.CancelTasksRequest, cmd *cobra.Command) *cobra.Command {
	times := utcFlag(cmd)
	output := command.OutputFlags(env, cmd, "yaml", command.Formats[map[string][]cancelledTask]{})
	flags := cmd.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would become of each task, and change nothing")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if request.GetDryRun() && (flags.Changed("format") || flags.Changed("output")) {
			return command.Usagef("--dry-run cannot be used with --format or --output")
		}
		return nil
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		request.Model = conn.Model
		response, err := command.Call(ctx, conn.Operations().CancelTasks, request)
		if err != nil {
			return err
		}
		if request.GetDryRun() {
			return showCancellation(ctx, env, conn, response)
		}
		return output.Write(map[string][]cancelledTask{"actions": lists.Map(response.GetTasks(), func(task *musterv1.Task) cancelledTask {
			return cancelledTask{decimal(task.GetId()), task.GetUnit(), ownMachine(task), task.GetStatus(), times.full(task.GetCompleted()), task.GetWaiting()}
		})})
	})
	return cmd
}

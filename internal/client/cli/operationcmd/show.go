package operationcmd

import (
	"context"
	"io"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	defaultListed = 50
	// tasksInRow bounds the ids in a row of the table.
	tasksInRow = 5
)

func operationsCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "operations",
		Aliases: []string{"list-operations"},
		Short:   "List the model's operations",
		Long: `List the latest operations, such as actions that were run, with the oldest first.
Each filter takes a list with commas between.`,
		Example: "  muster operations\n  muster operations --apps postgresql --actions create-backup --status failed",
		Args:    command.AtMost(0),
	}
	flags, times, request := cmd.Flags(), utcFlag(cmd), &musterv1.ListOperationsRequest{}
	var moreApplications []string
	flags.StringSliceVar(&request.Applications, "apps", nil, "only those on units of these applications")
	flags.StringSliceVar(&moreApplications, "applications", nil, "the same as --apps")
	flags.StringSliceVar(&request.Units, "units", nil, "only those on these units")
	flags.StringSliceVar(&request.Machines, "machines", nil, "only those on the machines that these selectors match, or on their units")
	flags.StringSliceVar(&request.Actions, "actions", nil, "only those of these actions, or of these kinds: exec, reboot and so on")
	flags.StringSliceVar(&request.Statuses, "status", nil, "only those that are pending, running, aborting, completed, failed, cancelled or aborted")
	flags.Int32Var(&request.Limit, "limit", defaultListed, "list up to this many")
	flags.Int32Var(&request.Offset, "offset", 0, "leave out this many of the latest")
	byID := func(operations []*musterv1.Operation) map[string]operationDocument {
		documents := map[string]operationDocument{}
		for _, operation := range operations {
			documents[decimal(operation.GetId())] = times.operation(operation, withoutOutput(operation.GetTasks()))
		}
		return documents
	}
	output := command.OutputFlags(env, cmd, "plain", command.WithDocument(byID, command.Formats[[]*musterv1.Operation]{"plain": times.writeOperations}))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		request.Applications = append(request.Applications, moreApplications...)
		if request.GetLimit() < 0 || request.GetOffset() < 0 {
			return command.Usagef("--limit and --offset cannot be negative")
		}
		if err := command.ApplicationNames(cmd, request.GetApplications()); err != nil {
			return err
		}
		if err := command.UnitNames(cmd, request.GetUnits()); err != nil {
			return err
		}
		return command.Selectors(cmd, request.GetMachines())
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		ids, err := conn.SelectMachines(ctx, request.GetMachines())
		if err != nil {
			return err
		}
		request.Model, request.Machines = conn.Model, ids
		response, err := command.Call(ctx, conn.Operations().ListOperations, request)
		if err != nil {
			return err
		}
		operations := response.GetOperations()
		if len(operations) == 0 && output.Format() == "plain" {
			env.Infof("no matching operations")
			return nil
		}
		if response.GetTruncated() {
			env.Infof("older operations match too; to list them, add --offset %d", int(request.GetOffset())+len(operations))
		}
		return output.Write(operations)
	})
	return cmd
}

func (z clockZone) writeOperations(w io.Writer, operations []*musterv1.Operation) error {
	const layout = "2006-01-02T15:04:05"
	var table command.Table
	table.Row("ID", "Status", "Started", "Finished", "Task IDs", "Summary")
	for _, operation := range operations {
		started, completed := span(operation)
		ids := lists.Map(operation.GetTasks(), func(task *musterv1.Task) string { return decimal(task.GetId()) })
		table.Row(decimal(operation.GetId()), operation.GetStatus(), z.format(started, layout), z.format(completed, layout),
			lists.Abridge(ids, ",", tasksInRow), operation.GetSummary())
	}
	return table.Write(w)
}

func showOperationCommand(env *command.Env) *cobra.Command {
	var id int64
	cmd := &cobra.Command{
		Use:     "show-operation <id>",
		Short:   "Show an operation and its tasks",
		Long:    "Show an operation, with the status, messages and results of each of its tasks.",
		Example: "  muster show-operation 1\n  muster show-operation 1 --watch",
		Args:    oneID("an operation", &id),
	}
	times, wait := utcFlag(cmd), waitFlags(cmd, "operation")
	output := command.OutputFlags(env, cmd, "yaml", command.Formats[operationDocument]{})
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		seen, err := newFollower(env, conn, times, wait()).operation(ctx, id)
		if errors.Is(err, errStillGoing) {
			return errors.Errorf("timed out waiting for operation %d: %s", id, unfinished(seen.GetOperation().GetTasks()))
		} else if err != nil {
			return err
		}
		tasks, err := readTasks(ctx, conn, seen.GetOperation().GetTasks())
		if err != nil {
			return err
		}
		if seen.GetHidden() {
			env.Infof(hiddenNote)
		}
		return output.Write(times.operation(seen.GetOperation(), tasks))
	})
	return cmd
}

func showTaskCommand(env *command.Env) *cobra.Command {
	var id int64
	cmd := &cobra.Command{
		Use:   "show-task <id>",
		Short: "Show a task's status and results",
		Long: `Show a task: its results and output once it has ended, and until then what it
waits for. With --wait or --watch its messages are shown as they come.`,
		Example: "  muster show-task 2\n  muster show-task 2 --watch\n  muster show-task 2 --wait 5m --format json",
		Args:    oneID("a task", &id),
	}
	times, wait := utcFlag(cmd), waitFlags(cmd, "task")
	output := command.OutputFlags(env, cmd, "plain", command.WithDocument(times.task, command.Formats[*musterv1.GetTaskResponse]{"plain": writePlain}))
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		seen, err := newFollower(env, conn, times, wait()).task(ctx, id)
		if errors.Is(err, errStillGoing) {
			return errors.Errorf("timed out waiting for task %d: %s", id, unfinished([]*musterv1.Task{seen.GetTask()}))
		} else if err != nil {
			return err
		}
		if seen.GetHidden() {
			env.Infof(hiddenNote)
		}
		if wait() == 0 && output.Format() == "plain" {
			for _, message := range seen.GetMessages() {
				env.Infof("%s %s", times.full(message.GetAt()), message.GetText())
			}
		}
		return output.Write(seen)
	})
	return cmd
}

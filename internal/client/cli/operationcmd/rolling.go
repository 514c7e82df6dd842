package operationcmd

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the flags that every rolling operation's command shares, and starts the operation.

// RollingHelp is the paragraph on batches for a command's help.
const RollingHelp = `The controllers take the machines a batch at a time, and go on if this command is
interrupted. For each machine they run --before, act, wait until its units are
active again, and run --check. Controllers go one at a time, and the leader last.
The first failure stops the operation, until resume-operation or cancel-operation.`

// Batches holds the flags that say how an operation takes its machines.
type Batches struct {
	cmd                          *cobra.Command
	batch                        int32
	byZone                       bool
	before, check                string
	machineTimeout, checkTimeout time.Duration
}

// BatchFlagNames returns the names of the flags that BatchFlags adds.
func BatchFlagNames() []string {
	return []string{"batch", "by-zone", "before", "check", "machine-timeout", "check-timeout"}
}

// BatchFlags gives a command those flags. machineTimeout is the default for one machine's whole task.
func BatchFlags(cmd *cobra.Command, machineTimeout time.Duration) *Batches {
	b, flags := &Batches{cmd: cmd}, cmd.Flags()
	flags.Int32Var(&b.batch, "batch", 1, "how many machines to take at a time")
	flags.BoolVar(&b.byZone, "by-zone", false, "take one zone at a time: all of it at once, unless --batch is given")
	flags.StringVar(&b.before, "before", "", "a shell `command` to run on each machine first, such as one that drains it")
	flags.StringVar(&b.check, "check", "", "a shell `command` that must succeed on each machine afterwards")
	flags.DurationVar(&b.machineTimeout, "machine-timeout", machineTimeout, "how long each machine may take, from first to last")
	flags.DurationVar(&b.checkTimeout, "check-timeout", domain.DefaultCheckTimeout, "how long a --check that fails is tried again; 0 runs it once")
	return b
}

// Request returns a request with the flags' values, or what is wrong with them. The caller adds the machines.
func (b *Batches) Request(kind domain.OperationKind) (*musterv1.StartRollingRequest, error) {
	flags := b.cmd.Flags()
	// An unset variable in a script must not mean "do not drain".
	if flags.Changed("before") && b.before == "" || flags.Changed("check") && b.check == "" {
		return nil, command.Usagef("--before and --check need a command")
	}
	if err := (domain.Pace{Batch: int(b.batch), Timeout: b.machineTimeout, CheckTimeout: b.checkTimeout}).Check(); err != nil {
		return nil, command.Usagef("%s", command.Message(err))
	}
	request := &musterv1.StartRollingRequest{
		Kind: string(kind), Batch: b.batch, ByZone: b.byZone, Before: b.before, Check: b.check,
		Timeout: durationpb.New(b.machineTimeout), CheckTimeout: durationpb.New(b.checkTimeout),
	}
	if b.byZone && !flags.Changed("batch") {
		request.Batch = 0
	}
	return request, nil
}

// StartRolling starts an operation in the connection's model, and says so.
func StartRolling(ctx context.Context, env *command.Env, conn *command.Conn, request *musterv1.StartRollingRequest) (*musterv1.Operation, error) {
	request.Model = conn.Model
	response, err := command.Call(ctx, conn.Operations().StartRolling, request)
	if err != nil {
		return nil, err
	}
	operation := response.GetOperation()
	switch {
	case response.GetRepeated():
		noteRepeated(env, operation)
	case response.GetAmended():
		env.Infof("Operation %d has wiped the machines already, and now installs them as you have asked: %s", operation.GetId(), operation.GetSummary())
	default:
		env.Infof("Started operation %d: %s", operation.GetId(), operation.GetSummary())
	}
	return operation, nil
}

func noteRepeated(env *command.Env, operation *musterv1.Operation) {
	env.Infof("Operation %d is doing this already, so nothing was added: %s", operation.GetId(), operation.GetSummary())
}

// Waiter holds --wait, --timeout and the output flags of a command that starts or resumes a rolling operation.
type Waiter struct {
	env     *command.Env
	cmd     *cobra.Command
	wait    bool
	dryRun  bool
	timeout time.Duration
	times   clockZone
	output  *command.Output[*musterv1.Operation]
}

// WaiterFlags gives a command those flags.
func WaiterFlags(env *command.Env, cmd *cobra.Command) *Waiter {
	w := &Waiter{env: env, cmd: cmd, times: utcFlag(cmd)}
	cmd.Flags().BoolVar(&w.wait, "wait", false, "follow the operation to its end, and exit non-zero unless it completes")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "how long --wait waits; the operation goes on (default: no limit)")
	document := func(operation *musterv1.Operation) operationDocument {
		described := w.times.operation(operation, withoutOutput(operation.GetTasks()))
		described.ID = decimal(operation.GetId())
		return described
	}
	w.output = command.OutputFlags(env, cmd, "plain", command.WithDocument(document, command.Formats[*musterv1.Operation]{
		"plain": func(io.Writer, *musterv1.Operation) error { return nil },
	}))
	return w
}

// dryRunFlag gives the command --dry-run too.
func (w *Waiter) dryRunFlag(usage string) { w.cmd.Flags().BoolVar(&w.dryRun, "dry-run", false, usage) }

// Validate refuses flags that contradict each other. Call it before anything is started.
func (w *Waiter) Validate() error {
	if flags := w.cmd.Flags(); w.dryRun && (w.wait || flags.Changed("format") || flags.Changed("output")) {
		return command.Usagef("--dry-run starts no operation, so it cannot be used with --wait, --format or --output")
	}
	if w.timeout < 0 || w.cmd.Flags().Changed("timeout") && !w.wait {
		return command.Usagef("--timeout is how long --wait waits; to bound each machine, give --machine-timeout")
	}
	return w.output.CheckWritable()
}

// Finish follows the operation if --wait was given, and writes how it stands.
func (w *Waiter) Finish(ctx context.Context, conn *command.Conn, operation *musterv1.Operation) error {
	if !w.wait {
		w.env.Infof("To follow it: %s", FollowCommand(conn, operation))
		return w.output.Write(operation)
	}
	last, err := Follow(ctx, w.env, conn, operation, w.timeout, nil)
	if writeErr := w.output.Write(last); err == nil {
		return writeErr
	}
	return err
}

func rebootCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot <selector>...",
		Short: "Reboot machines, a batch at a time",
		Long: `Reboot machines through their agents. Each waits for any hook that is running,
and must come back with a new boot id. A host takes its containers with it. An
agent that shares its host, as on the local cloud, restarts itself instead.

` + RollingHelp + "\n\n" + command.SelectorHelp,
		Example: `  muster reboot 3
  muster reboot web --before 'apt-get -y upgrade' --check 'curl -fs localhost' --wait
  muster reboot ceph-osd --by-zone --dry-run
  muster reboot -m controller 0 1 2 --wait`,
		Args: cobra.MatchAll(command.Needs("machine"), command.Selectors),
	}
	batches, waiter := BatchFlags(cmd, domain.DefaultMachineTimeout), WaiterFlags(env, cmd)
	waiter.dryRunFlag(batchesUsage)
	var request *musterv1.StartRollingRequest
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if request, err = batches.Request(domain.RebootOperation); err != nil {
			return err
		}
		return waiter.Validate()
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, selectors []string) (err error) {
		if request.Machines, err = conn.SelectMachines(ctx, selectors); err != nil {
			return err
		}
		if waiter.dryRun {
			return showBatches(ctx, env, conn, request)
		}
		operation, err := StartRolling(ctx, env, conn, request)
		if err != nil {
			return err
		}
		return waiter.Finish(ctx, conn, operation)
	})
	return cmd
}

func resumeOperationCommand(env *command.Env) *cobra.Command {
	request := &musterv1.ResumeOperationRequest{}
	cmd := &cobra.Command{
		Use:   "resume-operation <id>",
		Short: "Go on with a rolling operation that has stopped",
		Long: `Go on with a rolling operation that a failure has stopped. A task that failed takes
the step that failed again, and no earlier one: after a failed --check, the
machine is checked again and not rebooted again.`,
		Example: "  muster resume-operation 4 --wait\n  muster resume-operation 4 --skip-failed",
		Args:    oneID("an operation", &request.Id),
	}
	cmd.Flags().BoolVar(&request.SkipFailed, "skip-failed", false, "leave the machines that failed as they are, and go on with the rest")
	waiter := WaiterFlags(env, cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error { return waiter.Validate() }
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		request.Model = conn.Model
		response, err := command.Call(ctx, conn.Operations().ResumeOperation, request)
		if err != nil {
			return err
		}
		operation := response.GetOperation()
		if response.GetResumed() {
			env.Infof("Resumed operation %d: %s", operation.GetId(), operation.GetSummary())
		} else {
			env.Infof("Operation %d has not stopped, so nothing changed; it is %s", operation.GetId(), operation.GetStatus())
		}
		return waiter.Finish(ctx, conn, operation)
	})
	return cmd
}

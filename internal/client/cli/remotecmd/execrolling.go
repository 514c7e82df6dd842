package remotecmd

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/operationcmd"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rollingExec holds the flags of exec --rolling.
type rollingExec struct {
	cmd                 *cobra.Command
	enabled, background bool
	timeout             time.Duration
	batches             *operationcmd.Batches
}

func rollingFlags(cmd *cobra.Command) *rollingExec {
	r := &rollingExec{cmd: cmd, batches: operationcmd.BatchFlags(cmd, domain.DefaultMachineTimeout)}
	cmd.Flags().BoolVar(&r.enabled, "rolling", false, "run it as a stored operation, a batch at a time, and stop at the first failure")
	cmd.Flags().BoolVar(&r.background, "background", false, "with --rolling, start the operation and do not follow it")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 0, "with --rolling, how long to follow the operation, which goes on (default: no limit)")
	return r
}

// DropBareWait lets exec --rolling take the --wait of the other rolling commands, which asks for what it does
// anyway. Exec's own --wait has a duration, so the flag parser would take whatever comes next for one.
func DropBareWait(args []string) []string {
	flags := args
	if dash := slices.Index(args, "--"); dash >= 0 {
		flags = args[:dash]
	}
	at := slices.Index(flags, "--wait")
	if at < 0 || !slices.Contains(flags, "--rolling") {
		return args
	}
	if at+1 < len(flags) && strings.IndexAny(flags[at+1], "0123456789.") == 0 {
		return args
	}
	return slices.Delete(slices.Clone(args), at, at+1)
}

// request returns nil without --rolling.
func (r *rollingExec) request(exec *musterv1.ExecRequest) (*musterv1.StartRollingRequest, error) {
	flags := r.cmd.Flags()
	if !r.enabled && r.background {
		return nil, command.Usagef("--background needs --rolling; otherwise exec always waits, so start the command with systemd-run to leave it running")
	}
	if !r.enabled {
		for _, name := range append(operationcmd.BatchFlagNames(), "timeout") {
			if flags.Changed(name) {
				return nil, command.Usagef("--%s needs --rolling", name)
			}
		}
		return nil, nil //nolint:nilnil // As its comment says.
	}
	switch {
	case flags.Changed("parallel"):
		return nil, command.Usagef("with --rolling, say how many machines at a time with --batch, not --parallel")
	case r.timeout < 0 || r.background && flags.Changed("timeout"):
		return nil, command.Usagef("--timeout cannot be negative, or go with --background")
	case len(exec.GetCommand().GetInput()) > 0 || exec.GetCommand().GetInputFollows():
		// A pipe that has said nothing yet counts too: without its input, "cat > file" would empty that file on every machine.
		return nil, command.Usagef("--rolling cannot pass standard input on, as the controllers would have to store it; copy it first with scp, or give --stdin=false or </dev/null")
	}
	request, err := r.batches.Request(domain.ExecOperation)
	if err != nil {
		return nil, err
	}
	limit := exec.GetCommand().GetTimeout()
	if flags.Changed("wait") && !flags.Changed("machine-timeout") {
		request.Timeout = durationpb.New(min(limit.AsDuration()+domain.DefaultMachineTimeout, domain.MaxMachineTimeout))
	}
	request.Machines = exec.GetMachines()
	request.Exec = &musterv1.RollingExec{
		Script: exec.GetCommand().GetScript(), Timeout: limit, All: exec.GetAll(), Units: exec.GetUnits(), Applications: exec.GetApplications(),
	}
	return request, nil
}

// run starts the operation, and gives the report each machine's results as its task ends.
func (r *rollingExec) run(ctx context.Context, conn *command.Conn, request *musterv1.StartRollingRequest, report *execReport) (err error) {
	if request.Machines, err = conn.SelectMachines(ctx, request.GetMachines()); err != nil {
		return err
	}
	operation, err := operationcmd.StartRolling(ctx, report.env, conn, request)
	if err != nil {
		return err
	}
	report.operation = strconv.FormatInt(operation.GetId(), 10)
	if r.background {
		report.env.Infof("To follow it: %s", operationcmd.FollowCommand(conn, operation))
		return report.writeTasks(operation)
	}
	_, err = operationcmd.Follow(ctx, report.env, conn, operation, r.timeout, report.addTask)
	// The operation's account of a failure says more than the report's.
	return cmp.Or(err, report.finish())
}

// writeTasks gives a script the numbers that it needs to follow an operation.
func (r *execReport) writeTasks(operation *musterv1.Operation) error {
	if r.output.Format() == plainFormat {
		return nil
	}
	for _, task := range operation.GetTasks() {
		r.kept[execTarget(task.GetMachine())] = result{
			ID: strconv.FormatInt(task.GetId(), 10), Operation: r.operation, Machine: domain.MachineID(task.GetMachine()), Status: status(task.GetStatus()),
		}
	}
	return r.output.Write(r.kept)
}

func (r *execReport) addTask(seen *musterv1.GetTaskResponse) error {
	r.id = strconv.FormatInt(seen.GetTask().GetId(), 10)
	for _, output := range seen.GetCommands() {
		if output.GetStep() != string(domain.ExecOperation) {
			continue
		}
		target := execTarget(cmp.Or(output.GetUnit(), seen.GetTask().GetMachine()))
		result := &musterv1.ExecResult{
			Outcome: outcomeOf(output), ExitCode: output.GetExitCode(), Message: output.GetMessage(),
			Stdout: &musterv1.ExecOutput{Data: []byte(output.GetStdout())}, Stderr: &musterv1.ExecOutput{Data: []byte(output.GetStderr())},
		}
		if err := r.add(target, result); err != nil {
			return err
		}
		if output.GetDropped() > 0 {
			r.env.Warnf("%s: %d more bytes of output were dropped; --rolling keeps %d KiB of each stream", target.describe(), output.GetDropped(), domain.MaxCommandOutput>>10)
		}
	}
	return nil
}

func outcomeOf(output *musterv1.CommandOutput) musterv1.ExecOutcome {
	switch ending := domain.CommandEnding(output.GetEnding()); {
	case output.ExitCode != nil:
		return musterv1.ExecOutcome_EXEC_OUTCOME_EXITED
	case ending == domain.CommandTimedOut:
		return musterv1.ExecOutcome_EXEC_OUTCOME_TIMED_OUT
	case ending == domain.CommandInterrupted:
		return musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED
	case ending == domain.CommandNotRun:
		return musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN
	}
	return musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN
}

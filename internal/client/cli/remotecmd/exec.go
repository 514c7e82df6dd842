package remotecmd

import (
	"cmp"
	"crypto/rand"
	stderrors "errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// bareParallel is the value of --parallel when it is given none.
const bareParallel = "true"

func execCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec (--machine ID,... | --all) [flags] -- COMMAND...",
		Short: "Run a command on machines",
		Long: `Run a command on machines, through their agents and as the agent's user, which
is root. It needs no SSH. One argument is a line of shell; several are a program
and its arguments. The command has no input and no terminal.

A machine runs the command at most once, even if a controller fails meanwhile.
At the end of --wait, or on Ctrl-C, its process group is killed. muster exits 0
only if the command did on every machine.`,
		Example: `  muster exec --all -- uptime
  muster exec --machine 1,2/lxd/0 'df -h / | tail -n 1'
  muster exec --all --parallel 5 --wait 30m --format json -- apt-get -y upgrade`,
		Args: command.Needs("command"),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags(env, cmd, plainFormat, command.Formats[results]{plainFormat: writePlain})
	flags := cmd.Flags()
	machines := flags.StringSlice("machine", nil, "the `ids` of the machines and containers to run it on")
	all := flags.Bool("all", false, "run it on every machine and container of the model")
	wait := flags.Duration("wait", shellcommand.DefaultTimeout, "how long it may run on each machine")
	parallel := flags.String("parallel", strconv.Itoa(shellcommand.DefaultParallel), "the `number` of machines to run it on at a time; false means 1")
	flags.Lookup("parallel").NoOptDefVal = bareParallel
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		explained := cmd.Root().FlagErrorFunc()(cmd, err)
		if _, unknown := stderrors.AsType[*pflag.NotExistError](err); unknown && flags.NArg() > 0 {
			return fmt.Errorf("%w (if it is the command's own, put -- before the command)", explained)
		}
		return explained
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The flag is also Juju's boolean one, so a number after it arrives as an argument.
		beforeDash := cmd.ArgsLenAtDash()
		mayFollowFlag := *parallel == bareParallel && beforeDash != 0
		if _, err := strconv.Atoi(args[0]); err == nil && mayFollowFlag {
			*parallel, args, beforeDash = args[0], args[1:], beforeDash-1
		}
		if beforeDash > 0 {
			return command.Usagef("unexpected argument %q before --; name machines with --machine ID,ID", args[0])
		}
		if *wait <= 0 {
			return command.Usagef("--wait must be more than zero")
		}
		request := &musterv1.ExecRequest{
			Machines: *machines, All: *all,
			Command: &musterv1.ShellCommand{Id: rand.Text(), Script: scriptOf(args), Timeout: durationpb.New(*wait)},
		}
		var err error
		if request.Parallel, err = parseParallel(*parallel); err != nil {
			return err
		}
		if err := checkExec(request); err != nil {
			return err
		}
		if err := output.CheckWritable(); err != nil {
			return fmt.Errorf("%w; nothing was run", err)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		request.Model = conn.Model
		report := &execReport{
			env: env, output: output, id: request.GetCommand().GetId(),
			labelled: *all || len(*machines) > 1, streaming: !flags.Changed("output"), kept: results{},
		}
		run := &execution{env: env, service: conn.Remote(), request: request, deliver: report.add}
		if err := run.complete(cmd.Context()); err != nil {
			return err
		}
		return report.finish()
	}
	return cmd
}

func scriptOf(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	return shellLine(args...)
}

func parseParallel(text string) (int32, error) {
	switch text {
	case bareParallel:
		return shellcommand.DefaultParallel, nil
	case "false":
		return 1, nil
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 || count > shellcommand.MaxParallel {
		return 0, command.Usagef("bad value %q for --parallel: want a number from 1 to %d", text, shellcommand.MaxParallel)
	}
	return int32(count), nil
}

func checkExec(request *musterv1.ExecRequest) error {
	switch named := len(request.GetMachines()) > 0; {
	case named && request.GetAll():
		return command.Usagef("give --machine or --all, not both")
	case !named && !request.GetAll():
		return command.Usagef("no machine given; use --machine ID,ID or --all")
	}
	_, err := shellcommand.Complete(request.GetCommand(), "")
	return cmp.Or(command.MachineIDs(nil, request.GetMachines()), command.Usage(err))
}

// execReport shows results as they come or, as a document, when all have.
type execReport struct {
	env    *command.Env
	output *command.Output[results]
	// id is the command's, on every machine.
	id string
	// labelled puts its machine's id before each line.
	labelled  bool
	streaming bool

	kept   results
	total  int
	failed []domain.MachineID
}

func (r *execReport) add(id domain.MachineID, answer *musterv1.ExecResult) error {
	one := resultOf(id, answer, r.labelled)
	one.ID = r.id
	r.total++
	if one.Status != completed {
		r.failed = append(r.failed, id)
	}
	plain := r.output.Format() == plainFormat
	if !plain || !r.streaming {
		r.kept[id] = one
	} else if err := r.output.Write(results{id: one}); err != nil {
		return err
	}
	if !plain {
		return nil
	}
	if _, err := fmt.Fprint(r.env.Stderr, one.lines(answer.GetStderr().GetData())); err != nil {
		return err
	}
	if dropped := answer.GetStdout().GetDropped() + answer.GetStderr().GetDropped(); dropped > 0 {
		r.env.Warnf("machine %s: %d more bytes of output were dropped; %d KiB of each stream is kept", id, dropped, shellcommand.MaxOutput>>10)
	}
	if one.Status != completed {
		r.env.Noticef("machine %s: %s: %s", id, strings.ReplaceAll(string(one.Status), "-", " "), one.Message)
	}
	return nil
}

func (r *execReport) finish() error {
	const mostNamed = 20
	if len(r.kept) > 0 {
		if err := r.output.Write(r.kept); err != nil {
			return err
		}
	}
	if len(r.failed) == 0 {
		return nil
	}
	if r.total == 1 {
		return errors.Errorf("the command did not succeed on machine %s", r.failed[0])
	}
	slices.SortFunc(r.failed, domain.MachineID.Compare)
	named := domain.JoinIDs(r.failed[:min(len(r.failed), mostNamed)])
	if len(r.failed) > mostNamed {
		named += ", ..."
	}
	return errors.Errorf("the command did not succeed on %d of %d machines: %s", len(r.failed), r.total, named)
}

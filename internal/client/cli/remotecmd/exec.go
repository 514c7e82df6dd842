package remotecmd

import (
	"cmp"
	"crypto/rand"
	stderrors "errors"
	"fmt"
	"strconv"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/operationcmd"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// bareParallel is the value of --parallel when it is given none.
const bareParallel = "true"

func execCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec (--machine SELECTOR,... | --unit UNIT,... | --application NAME,... | --all) [flags] -- COMMAND...",
		Short: "Run a command on machines or units",
		Long: `Run a command on machines, through their agents and as the agent's user, which
is root. It needs no SSH. One argument is a line of shell; several are a program
and its arguments. The command has no terminal.

` + command.SelectorHelp + `

Input that is piped or redirected to muster, up to 1 MiB, goes to the command on
each machine. If muster shares it with the script, function or loop that runs it,
the command gets a copy, and the caller still finds all of it. To give the command
none, add </dev/null.

For a unit, the command runs as a hook does: in the charm's folder, with the hook
tools, and after any hook that is running on the machine.

A machine or unit runs the command at most once, even if a controller fails
meanwhile. At the end of --wait, or on Ctrl-C, its process group is killed. muster
exits 0 only if the command did everywhere.

With --rolling the command is a stored operation, which muster follows unless you
give --background.
` + operationcmd.RollingHelp,
		Example: `  muster exec --all -- uptime
  muster exec --machine 1,2/lxd/0 'df -h / | tail -n 1'
  muster exec --machine zone=az1 -- uname -r
  muster exec --machine web 'cat > /etc/motd' < motd
  muster exec --unit web/leader -- config-get
  muster exec --application web --parallel=false -- systemctl restart nginx
  muster exec --all --parallel 5 --wait 30m --format json -- apt-get -y upgrade
  muster exec --rolling --machine web --check 'curl -fs localhost' -- systemctl restart nginx`,
		Args: command.Needs("command"),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags(env, cmd, plainFormat, command.Formats[results]{plainFormat: writePlain})
	flags := cmd.Flags()
	machines := flags.StringSlice("machine", nil, "`selectors` for the machines and containers to run it on")
	units := flags.StringSliceP("unit", "u", nil, "the `units` to run it for, such as web/0 or web/leader")
	applications := flags.StringSliceP("application", "a", nil, "run it for every unit of these `applications`")
	flags.Var(flags.Lookup("application").Value, "app", "the same as --application")
	flags.Lookup("app").Hidden = true
	all := flags.Bool("all", false, "run it on every machine and container of the model")
	wait := flags.Duration("wait", shellcommand.DefaultTimeout, "how long it may run on each machine")
	parallel := flags.String("parallel", strconv.Itoa(shellcommand.DefaultParallel), "the `number` of machines or units to run it on at a time; false means 1")
	flags.Lookup("parallel").NoOptDefVal = bareParallel
	stdin := flags.Bool("stdin", false, "use up all of standard input before the command starts, or with =false give the command none")
	rolling := rollingFlags(cmd)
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
			Machines: *machines, Units: *units, Applications: *applications, All: *all,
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
		var in *input
		if *stdin || !flags.Changed("stdin") {
			if in, err = takeInput(cmd.Context(), env, *stdin, rolling.enabled, request.GetCommand()); err != nil {
				return fmt.Errorf("%w; nothing was run", err)
			}
		}
		operation, err := rolling.request(request)
		if err != nil {
			return err
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		request.Model = conn.Model
		report := &execReport{
			env: env, output: output, id: request.GetCommand().GetId(),
			labelled: mayNameSeveral(request), streaming: !flags.Changed("output"), kept: results{},
		}
		if operation != nil {
			return rolling.run(cmd.Context(), conn, operation, report)
		}
		run := &execution{env: env, service: conn.Remote(), request: request, input: in, deliver: report.add}
		if request.Machines, err = conn.SelectMachines(cmd.Context(), request.GetMachines()); err == nil {
			err = run.complete(cmd.Context())
		}
		if errors.Is(err, errors.NotFound) {
			// jubilant knows a missing target by a failed task with no results.
			return errors.New(command.Message(err) + report.jujuVerdict())
		} else if err != nil {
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
	_, err := shellcommand.Complete(request.GetCommand(), "")
	return cmp.Or(checkTargets(request), command.Usage(err))
}

package command

import (
	"context"
	stderrors "errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Run executes a command line, reports any error as one line, and returns the
// exit status: 2 for bad usage, and 1 for any other failure.
func Run(ctx context.Context, env *Env, root *cobra.Command, args []string) int {
	root.SetIn(env.Stdin)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	// Given nil, cobra would read the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	root.InitDefaultHelpCmd()
	markArgumentErrors(root)

	err := checkCommandName(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		return 0
	}
	if status, silent := stderrors.AsType[silentExit](err); silent {
		return int(status)
	}
	message := Message(err)
	if ctx.Err() != nil {
		message = strings.Replace(message, context.Canceled.Error(), "interrupted", 1)
	}
	env.note("ERROR " + message)
	if _, isUsage := stderrors.AsType[usageError](err); isUsage {
		return 2
	}
	return 1
}

// ExitWith ends a command with the status of a program that it ran, which has
// said all there is to say.
func ExitWith(status int) error { return silentExit(status) }

type silentExit int

func (s silentExit) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// checkCommandName goes before cobra, which would first complain of the flags
// of a command that it does not know.
func checkCommandName(root *cobra.Command, args []string) error {
	if _, _, err := root.Find(args); err == nil {
		return nil
	}
	word := args[max(0, slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }))]
	if word == cobra.ShellCompRequestCmd || word == cobra.ShellCompNoDescRequestCmd {
		return nil
	}
	return UnknownCommand(root, word)
}

// UnknownCommand is the error for a word that names none of root's commands.
func UnknownCommand(root *cobra.Command, word string) error {
	var names []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(append(names, cmd.Name()), cmd.Aliases...)
		}
	}
	hint := suggest.Hint(word, names)
	if hint == "" {
		hint = `; "` + root.Name() + ` help" lists the commands`
	}
	return Usagef("unknown command %q%s", word, hint)
}

func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := stderrors.AsType[*pflag.InvalidValueError](err); ok {
		if unsupported, ok := stderrors.AsType[UnsupportedFlagError](invalid.Unwrap()); ok {
			return Usagef("%s does not support Juju's --%s: %w", cmd.Name(), invalid.GetFlag().Name, unsupported)
		}
		if wanted, known := wantedValues[invalid.GetFlag().Value.Type()]; known {
			return Usagef("bad value %q for %s: want %s", invalid.GetValue(), spelling(invalid.GetFlag()), wanted)
		}
		return Usagef("bad value %q for %s: %w", invalid.GetValue(), spelling(invalid.GetFlag()), invalid.Unwrap())
	}
	unknown, ok := stderrors.AsType[*pflag.NotExistError](err)
	if !ok {
		return Usage(err)
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, "--"+flag.Name)
		}
	})
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		return Usagef("unknown flag -%s for %s%s", letters, cmd.Name(), suggest.Hint("--"+letters, names))
	}
	typed := "--" + unknown.GetSpecifiedName()
	return Usagef("unknown flag %s for %s%s", typed, cmd.Name(), suggest.Hint(typed, names))
}

// wantedValues replaces the errors of Go's parsers, by type of flag.
var wantedValues = map[string]string{
	"bool":     "true or false",
	"duration": "a duration such as 90s or 10m",
	"int":      "a whole number",
	"int32":    "a whole number",
	"uint16":   "a whole number up to 65535",
}

func spelling(flag *pflag.Flag) string {
	if flag.Shorthand != "" {
		return "-" + flag.Shorthand
	}
	return "--" + flag.Name
}

func markArgumentErrors(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return Usage(check(cmd, args)) }
	}
	for _, child := range cmd.Commands() {
		markArgumentErrors(child)
	}
}

// AtMost refuses more than n arguments.
func AtMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return Usagef("unexpected argument %q; usage: %s", args[n], cmd.UseLine())
		}
		return nil
	}
}

// Needs refuses a command line with no argument. what names the missing thing.
func Needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return Usagef("no %s given; usage: %s", what, cmd.UseLine())
		}
		return nil
	}
}

// One takes exactly one argument. what names it, for the error if it is missing.
func One(what string) cobra.PositionalArgs { return cobra.MatchAll(Needs(what), AtMost(1)) }

// ApplicationNames refuses an argument that is not an application's name.
func ApplicationNames(_ *cobra.Command, args []string) error {
	for _, arg := range args {
		if _, err := domain.ParseApplicationName(arg); err != nil {
			return Usage(err)
		}
	}
	return nil
}

// UnitNames refuses an argument that is not a unit's name.
func UnitNames(_ *cobra.Command, args []string) error {
	for _, arg := range args {
		if _, err := domain.ParseUnitName(arg); err != nil {
			return Usage(err)
		}
	}
	return nil
}

// ArgAsFlag takes at most one argument, as the value of -m or -c.
func ArgAsFlag(flag string) cobra.PositionalArgs {
	return cobra.MatchAll(AtMost(1), func(cmd *cobra.Command, args []string) error {
		switch flags := cmd.Flags(); {
		case len(args) == 0:
		case flags.Changed(flag):
			return Usagef("name the %s as an argument or with %s, not both", flag, spelling(flags.Lookup(flag)))
		case flags.Set(flag, args[0]) != nil:
			return Usagef("the %s's name is empty", flag)
		}
		return nil
	})
}

package hooktool

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"
)

// Files reads and writes files as the tool's own process.
type Files interface {
	// Read takes "-" for standard input.
	Read(path string) ([]byte, error)
	Write(path, content string) error
}

// Reply is what a tool prints, and how it exits.
type Reply struct {
	ExitCode       byte
	Stdout, Stderr string
}

const exitFailed, exitUsage = 1, 2

// usageError is a mistake in a tool's flags or arguments.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Failure is the reply of a tool that has failed.
func Failure(err error) Reply {
	reply := Reply{ExitCode: exitFailed, Stderr: "ERROR " + err.Error() + "\n"}
	if _, isUsage := stderrors.AsType[usageError](err); isUsage {
		reply.ExitCode = exitUsage
	}
	return reply
}

// Call runs one tool. The context must end when the hook does.
func (c *Context) Call(ctx context.Context, name string, args []string, files Files) Reply {
	text, err := c.call(ctx, name, args, files)
	if err != nil {
		return Failure(err)
	}
	return Reply{Stdout: text}
}

func (c *Context) call(ctx context.Context, name string, args []string, files Files) (string, error) {
	tool, known := tools[name]
	if !known {
		return "", errors.Errorf("%q is not a hook tool", name)
	}
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	format, outputPath := smartFormat, ""
	switch tool.output {
	case ignoresFormat:
		flags.String("format", "", "Has no effect")
	case yamlByDefault:
		format = yamlFormat
		fallthrough
	case smartByDefault:
		flags.Var(&format, "format", "The output's format: json, smart or yaml")
		flags.StringVarP(&outputPath, "output", "o", "", "Write the output to this file")
	}
	act := tool.define(c, flags)
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return help(name, tool, flags), nil
	} else if err != nil {
		return "", flagError(err)
	}
	if flags.NArg() > tool.maxArgs {
		return "", usagef("unrecognized args: %q", flags.Args()[tool.maxArgs:])
	}
	value, err := act(ctx, flags.Args(), files)
	if err != nil {
		return "", err
	}
	text, err := format.render(value)
	if err != nil || outputPath == "" {
		return text, err
	}
	return "", files.Write(outputPath, text)
}

// flagError words an unknown flag as charms expect when they probe for one.
func flagError(err error) error {
	unknown, isUnknown := stderrors.AsType[*pflag.NotExistError](err)
	switch {
	case !isUnknown:
		return usageError{err}
	case unknown.GetSpecifiedShortnames() != "":
		return usagef("option provided but not defined: -%s", unknown.GetSpecifiedName())
	default:
		return usagef("option provided but not defined: --%s", unknown.GetSpecifiedName())
	}
}

// help has Juju's layout, because ops reads the hook's storage id from a line "-s  (= data/0)".
func help(name string, tool tool, flags *pflag.FlagSet) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s\n\nSummary:\n%s\n", strings.TrimSpace(name+" [options] "+tool.args), tool.purpose)
	if flags.HasFlags() {
		text.WriteString("\nOptions:\n")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		names := "--" + flag.Name
		if flag.Name == flag.Shorthand {
			names = "-" + flag.Name
		} else if flag.Shorthand != "" {
			names = "-" + flag.Shorthand + ", " + names
		}
		fmt.Fprintf(&text, "%s  (= %s)\n    %s\n", names, flag.DefValue, flag.Usage)
	})
	return text.String()
}

// first returns the first argument, or "" if there is none.
func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

package jujuexec

import (
	"io"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

const usage = `Usage: juju-exec [-u] UNIT COMMAND...
       juju-exec --no-context COMMAND...

Run a command in a unit's hook context, once no hook is running on the machine.
UNIT is such as web/0 or unit-web-0. One argument is a script for the shell; several are a program and its arguments.
With --no-context the command only takes the machine lock.
`

// request is a command line of juju-exec.
type request struct {
	// unit is "" for --no-context.
	unit   domain.UnitName
	script string
}

// parseArgs returns pflag.ErrHelp for --help.
func parseArgs(args []string) (parsed request, err error) {
	flags := pflag.NewFlagSet("juju-exec", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	// The command's own flags are not ours.
	flags.SetInterspersed(false)
	unit, noContext := flags.StringP("unit", "u", "", ""), flags.Bool("no-context", false, "")
	if err := flags.Parse(args); err != nil {
		return parsed, err
	}
	args = flags.Args()
	switch {
	case *noContext && *unit != "":
		return parsed, errors.New("give a unit or --no-context, not both")
	case *noContext:
	case *unit == "" && len(args) == 0:
		return parsed, errors.New("missing unit-name")
	case *unit == "":
		*unit, args = args[0], args[1:]
		if len(args) > 0 && args[0] == "--" {
			args = args[1:]
		}
		fallthrough
	default:
		if parsed.unit, err = parseUnit(*unit); err != nil {
			return parsed, err
		}
	}
	switch len(args) {
	case 0:
		return parsed, errors.New("missing commands")
	case 1:
		parsed.script = args[0]
	default:
		parsed.script = strings.Join(lists.Map(args, func(arg string) string { return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'" }), " ")
	}
	return parsed, nil
}

// parseUnit takes a name or a tag.
func parseUnit(text string) (domain.UnitName, error) {
	if rest, isTag := strings.CutPrefix(text, "unit-"); isTag && !strings.Contains(rest, "/") {
		if last := strings.LastIndexByte(rest, '-'); last > 0 {
			text = rest[:last] + "/" + rest[last+1:]
		}
	}
	return domain.ParseUnitName(text)
}

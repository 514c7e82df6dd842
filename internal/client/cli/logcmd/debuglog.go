package logcmd

import (
	"context"
	stderrors "errors"
	"os"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/machine/logging"
)

const (
	defaultLines = 10
	retryPause   = 500 * time.Millisecond
)

type debugLog struct {
	env                  *command.Env
	filter               musterv1.LogFilter
	level                string
	lines, limit         int
	replay, tail, noTail bool
	retry                bool
	retryDelay           time.Duration
	printer              printer

	conn *command.Conn
	// unreachable is the controller machines that the last warning named.
	unreachable []string
}

func debugLogCommand(env *command.Env) *cobra.Command {
	d := &debugLog{env: env, printer: printer{out: env.Stdout}}
	cmd := &cobra.Command{
		Use:   "debug-log",
		Short: "Show the logs of a model's machines and units",
		Long: `Show what a model's agents and charms have logged, in order of time. Each line has
the machine or unit, the time, the level, the module and the message.

It shows the last 10 lines, and then follows if the output is a terminal or -n is
given. The model's logging-config decides what agents log. Provisioning and other
work of the controllers is in the logs of model "controller".`,
		Example: `  muster debug-log
  muster debug-log --replay --no-tail -i machine-3 -l WARNING
  muster debug-log -i web/0
  muster debug-log -m controller -n 50 --include-module provisioner
  muster debug-log --limit 100 -x 'machine-0*' --format json`,
		Args: command.AtMost(0),
	}
	target, flags := command.ModelFlags(env, cmd), cmd.Flags()
	flags.StringSliceVarP(&d.filter.Include, "include", "i", nil, "show only these machines, units or applications, by `names` such as 3, node7, zone=az1, 'machine-3-lxd-*', web/0 or web")
	flags.StringSliceVarP(&d.filter.Exclude, "exclude", "x", nil, "leave out the machines, units or applications with these `names`")
	flags.StringSliceVar(&d.filter.IncludeModules, "include-module", nil, "show only these `modules`")
	flags.StringSliceVar(&d.filter.ExcludeModules, "exclude-module", nil, "leave out these `modules`")
	flags.StringVarP(&d.level, "level", "l", "", "the lowest level to show: TRACE, DEBUG, INFO, WARNING, ERROR or CRITICAL")
	flags.IntVarP(&d.lines, "lines", "n", defaultLines, "show this many of the latest lines, and then follow")
	flags.IntVar(&d.limit, "limit", 0, "show this many of the latest lines (with --replay, the earliest), and then exit; 0 for all")
	flags.BoolVar(&d.replay, "replay", false, "show every stored line, from the oldest")
	flags.BoolVar(&d.tail, "tail", false, "follow, even if the output is not a terminal")
	flags.BoolVar(&d.noTail, "no-tail", false, "do not follow")
	flags.StringVar(&d.printer.format, "format", "text", "the output format: text, or json for one object a line")
	flags.BoolVar(&d.printer.utc, "utc", false, "show times in UTC")
	flags.BoolVar(&d.printer.date, "date", false, "show dates as well as times")
	flags.BoolVar(&d.printer.milliseconds, "ms", false, "show times to the millisecond")
	flags.BoolVar(&d.printer.colored, "color", false, "colour warnings and errors")
	flags.BoolVar(&d.retry, "retry", false, "keep trying if no controller answers at the start (while following, it always does)")
	flags.DurationVar(&d.retryDelay, "retry-delay", retryPause, "how long to pause before trying again")
	path := flags.StringP("output", "o", "", "write the output to this `file`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := d.checkFlags(flags.Changed); err != nil {
			return err
		}
		if d.conn, err = target.Connect(); err != nil {
			return err
		}
		defer d.conn.Close()
		if err := d.selectMachines(cmd.Context()); err != nil {
			return err
		}
		if *path != "" {
			file, openErr := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			if openErr != nil {
				return errors.Annotate(openErr, "--output")
			}
			defer func() { err = stderrors.Join(err, file.Close()) }()
			d.printer.out = file
		}
		cursor, err := d.showStored(cmd.Context())
		if err != nil || !d.tail {
			return err
		}
		return d.follow(cmd.Context(), cursor)
	}
	return cmd
}

// checkFlags checks the flags, and decides whether to follow.
func (d *debugLog) checkFlags(given func(flag string) bool) error {
	for _, pair := range [][2]string{{"tail", "no-tail"}, {"limit", "tail"}, {"limit", "lines"}, {"lines", "replay"}} {
		if given(pair[0]) && given(pair[1]) {
			return command.Usagef("--%s cannot be used with --%s", pair[0], pair[1])
		}
	}
	switch {
	case d.lines < 0:
		return command.Usagef("-n cannot be negative")
	case d.limit < 0:
		return command.Usagef("--limit cannot be negative")
	case d.retryDelay <= 0:
		return command.Usagef("--retry-delay must be more than zero")
	case d.printer.format != "text" && d.printer.format != "json":
		return command.Usagef("bad value %q for --format: want text or json", d.printer.format)
	}
	if d.level != "" {
		level, err := config.ParseLevel(d.level)
		if err != nil {
			return command.Usage(err)
		}
		d.filter.Level = logging.WireLevel(level)
	}
	switch {
	case d.limit > 0:
		d.lines = d.limit
	case given("limit"):
		d.replay = true
	case !d.noTail && !given("tail"):
		d.tail = given("lines") || !given("output") && command.IsTerminal(d.env.Stdout)
	}
	return nil
}

// showStored prints what is stored already, and returns where to follow from.
func (d *debugLog) showStored(ctx context.Context) (cursor []byte, err error) {
	request := &musterv1.ReadLogsRequest{Model: d.conn.Model, Filter: &d.filter, NewestFirst: !d.replay}
	all := d.replay && d.limit == 0
	var latest []*musterv1.LogRecord
	for left, more := d.lines, true; more; {
		if !all {
			// Even -n 0 needs a page, for its cursor.
			request.Limit = max(pageSize(left), 1)
		}
		page, err := d.readPage(ctx, request)
		if err != nil {
			return nil, err
		}
		d.noteUnreachable(page.GetUnreachable())
		records := page.GetRecords()
		if !all {
			records = records[:min(left, len(records))]
			left -= len(records)
		}
		if !d.replay {
			latest = append(latest, records...)
		} else if err := d.printer.print(records); err != nil {
			return nil, err
		}
		request.Cursor, more = page.GetCursor(), page.GetMore() && (all || left > 0)
	}
	slices.Reverse(latest)
	return request.GetCursor(), d.printer.print(latest)
}

func (d *debugLog) readPage(ctx context.Context, request *musterv1.ReadLogsRequest) (*musterv1.ReadLogsResponse, error) {
	return callOrRetry(ctx, d, d.conn.Logs().ReadLogs, request, &request.AllowStale)
}

// callOrRetry is command.CallOrStale, repeated under --retry until a controller answers.
func callOrRetry[Request, Response any](
	ctx context.Context, d *debugLog, method func(context.Context, *Request) (*Response, error), request *Request, allowStale *bool,
) (*Response, error) {
	for first := true; ; first = false {
		page, err := command.CallOrStale(ctx, method, request, allowStale)
		if !d.retry || !apierror.Unanswered(err) {
			return page, err
		}
		if first {
			d.env.Warnf("%s; trying again", command.Message(err))
		}
		if !command.Pause(ctx, d.retryDelay) {
			return nil, ctx.Err()
		}
	}
}

// follow prints new records until it is interrupted, which is no error.
// It keeps trying while no controller answers.
func (d *debugLog) follow(ctx context.Context, cursor []byte) error {
	for lost := false; ctx.Err() == nil; {
		request := &musterv1.FollowLogsRequest{Filter: &d.filter, Cursor: cursor}
		page, err := command.CallOrStale(ctx, d.conn.Logs().FollowLogs, request, &request.AllowStale)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			lost, cursor = false, page.GetCursor()
			d.noteUnreachable(page.GetUnreachable())
			if err := d.printer.print(page.GetRecords()); err != nil {
				return err
			}
		case !apierror.Unanswered(err):
			return err
		default:
			if !lost {
				d.env.Warnf("%s; trying again", command.Message(err))
			}
			lost = true
			command.Pause(ctx, d.retryDelay)
		}
	}
	return nil
}

func (d *debugLog) noteUnreachable(ids []string) {
	switch {
	case slices.Equal(ids, d.unreachable):
	case len(ids) == 0:
		d.env.Infof("every controller answers again")
	default:
		d.env.Warnf("cannot reach controller %s; the logs kept there are missing", describe.MachineList(ids))
	}
	d.unreachable = ids
}

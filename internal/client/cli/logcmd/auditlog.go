package logcmd

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// shownMachines is how many of an entry's machines, and of its units, the table lists.
const shownMachines = 8

type auditEntry struct {
	Time         time.Time         `json:"time" yaml:"time"`
	User         string            `json:"user" yaml:"user"`
	Action       string            `json:"action" yaml:"action"`
	Model        string            `json:"model,omitempty" yaml:"model,omitempty"`
	Machines     []string          `json:"machines,omitempty" yaml:"machines,omitempty"`
	Applications []string          `json:"applications,omitempty" yaml:"applications,omitempty"`
	Units        []string          `json:"units,omitempty" yaml:"units,omitempty"`
	Details      map[string]string `json:"details,omitempty" yaml:"details,omitempty"`
	Refused      string            `json:"refused,omitempty" yaml:"refused,omitempty"`

	shownTime string
}

func auditLogCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit-log",
		Short: "Show who changed what",
		Long: `Show what users have done on a controller, oldest first: every change, and each
use of exec, ssh --proxy and create-backup. All models are shown unless -m names
one, which may have been destroyed since.`,
		Example: `  muster audit-log
  muster audit-log --user alice --since 24h
  muster audit-log -m web --machine 3 --action remove-machine
  muster audit-log --application db
  muster audit-log -n 0 --format json`,
		Args: command.AtMost(0),
	}
	target, formatTime := command.ModelFlags(env, cmd), utcFlag(cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[[]auditEntry]{"tabular": writeAuditLog})
	request, flags := &musterv1.ReadAuditLogRequest{}, cmd.Flags()
	lines := flags.IntP("lines", "n", 50, "show this many of the latest; 0 for all that are kept")
	flags.StringVar(&request.User, "user", "", "show only this user's entries")
	flags.StringVar(&request.Action, "action", "", "show only this `command`, such as remove-machine")
	flags.StringVar(&request.Machine, "machine", "", "show only entries about the one machine that this `selector` matches")
	flags.StringVar(&request.Application, "application", "", "show only entries about the application with this `name`, or about its units")
	unit := flags.String("unit", "", "show only entries about the unit with this `name`")
	flags.Var(timeFlag{&request.Since}, "since", "leave out earlier entries; give a date, a time, or how long ago, such as 2h or 7d")
	flags.Var(timeFlag{&request.Until}, "until", "leave out entries from this time on")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *lines < 0 {
			return command.Usagef("-n cannot be negative")
		}
		if err := command.Selectors(cmd, []string{request.GetMachine()}); err != nil && flags.Changed("machine") {
			return err
		}
		if _, err := domain.ParseApplicationName(request.GetApplication()); err != nil && flags.Changed("application") {
			return command.Usage(err)
		}
		if !flags.Changed("unit") {
			return nil
		}
		if flags.Changed("application") {
			return command.Usagef("--unit cannot be used with --application")
		}
		request.Application = *unit
		_, err := domain.ParseUnitName(*unit)
		return command.Usage(err)
	}
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		request.Model = target.NamedModel()
		if text := request.GetMachine(); text != "" && !command.IsMachineID(text) {
			id, err := conn.SelectMachine(ctx, text)
			if err != nil {
				return err
			}
			// Another model's machine of that number is not the one that was named.
			request.Model, request.Machine = conn.Model, id
		}
		found, last, err := readAuditLog(ctx, conn, request, *lines)
		if err != nil {
			return err
		}
		warnIfStale(env, last.GetStale())
		if !last.GetAuditingEnabled() {
			env.Warnf(`auditing-enabled is false, so nothing new is recorded; to turn it on, run "muster controller-config auditing-enabled=true"`)
		}
		if len(found) == 0 {
			env.Infof("no entry matches")
		} else if last.GetMore() && !flags.Changed("lines") {
			env.Infof("showing the latest %d entries; -n 0 shows all", *lines)
		}
		entries := []auditEntry{}
		for _, e := range slices.Backward(found) {
			entries = append(entries, auditEntry{
				Time: e.GetTime().AsTime(), User: e.GetUser(), Action: e.GetAction(), Model: e.GetModel(), Machines: e.GetMachines(),
				Applications: e.GetApplications(), Units: e.GetUnits(), Details: e.GetDetails(), Refused: e.GetRefusal(), shownTime: formatTime(e.GetTime()),
			})
		}
		return output.Write(entries)
	})
	return cmd
}

// readAuditLog returns the latest entries, newest first, and the last page.
func readAuditLog(ctx context.Context, conn *command.Conn, request *musterv1.ReadAuditLogRequest, wanted int) (entries []*musterv1.AuditEntry, page *musterv1.ReadAuditLogResponse, err error) {
	for {
		request.Limit = pageSize(wanted - len(entries))
		if page, err = command.CallOrStale(ctx, conn.History().ReadAuditLog, request, &request.AllowStale); err != nil {
			return nil, nil, err
		}
		if entries = append(entries, page.GetEntries()...); !page.GetMore() || len(entries) == wanted {
			return entries, page, nil
		}
		request.Before = entries[len(entries)-1].GetPosition()
	}
}

// pageSize asks for what is left, or by zero for as much as a page may hold.
func pageSize(left int) int32 { return int32(min(max(left, 0), 1<<20)) }

func writeAuditLog(w io.Writer, entries []auditEntry) error {
	const workloadColumn = 5
	var table command.Table
	table.Row("Time", "User", "Action", "Model", "Machines", "Apps/Units", "Details")
	for _, entry := range entries {
		var details []string
		for _, name := range slices.Sorted(maps.Keys(entry.Details)) {
			value := entry.Details[name]
			if value == "" || strings.ContainsAny(value, " \n\"") {
				value = strconv.Quote(value)
			}
			details = append(details, name+"="+value)
		}
		if entry.Refused != "" {
			details = append(details, "REFUSED: "+entry.Refused)
		}
		table.Row(entry.shownTime, entry.User, entry.Action, entry.Model, lists.Abridge(entry.Machines, ",", shownMachines),
			lists.Abridge(entry.workloads(), ",", shownMachines), strings.Join(details, " "))
	}
	if !slices.ContainsFunc(entries, func(entry auditEntry) bool { return len(entry.workloads()) > 0 }) {
		table.Omit(workloadColumn)
	}
	return table.Write(w)
}

// workloads returns the entry's units, after any application that none of them stands for.
func (e auditEntry) workloads() []string {
	applications := lists.Filter(e.Applications, func(application string) bool {
		return !slices.ContainsFunc(e.Units, func(unit string) bool { return strings.HasPrefix(unit, application+"/") })
	})
	return append(applications, e.Units...)
}

type timeFlag struct{ at **timestamppb.Timestamp }

func (timeFlag) String() string { return "" }
func (timeFlag) Type() string   { return "time" }

func (f timeFlag) Set(text string) error {
	at, err := parseTime(text, time.Now())
	*f.at = timestamppb.New(at)
	return err
}

// parseTime reads a time, in now's zone unless it has one, or how long ago it was.
func parseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.DateTime + "Z07:00", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New(`want a time such as 2026-03-01, "2026-03-01 14:30" or 2026-03-01T14:30:00Z, or how long ago, such as 2h or 7d`)
}

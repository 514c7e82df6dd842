package logcmd

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Juju's names for the two statuses of a machine and of a container.
var (
	agentTypes    = []string{"juju-machine", "juju-container"}
	instanceTypes = []string{"machine", "container"}
)

type statusEntry struct {
	Status  string `json:"status" yaml:"status"`
	Message string `json:"message,omitempty" yaml:"message,omitempty"`
	Since   string `json:"since" yaml:"since"`
	Type    string `json:"type" yaml:"type"`
	Life    string `json:"life,omitempty" yaml:"life,omitempty"`
	// Reason is why a hook failed. It is not in Message, which has Juju's words.
	Reason string `json:"reason,omitempty" yaml:"reason,omitempty"`

	at *timestamppb.Timestamp
}

func statusLogCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-status-log (MACHINE | UNIT)",
		Short: "Show the past statuses of a machine or a unit",
		Long: `Show the statuses that a machine or container has had, oldest first: those of its
agent (type juju-machine or juju-container) and those of its instance (type
machine or container). For a unit, they are those of its agent (type juju-unit),
which name the hooks that it ran, and those that its charm set (type workload).`,
		Example: "  muster show-status-log 3\n  muster show-status-log 3 --type juju-machine -n 5 --utc\n  muster show-status-log web/0 --type workload",
		Args:    command.One("machine or unit"),
	}
	target, formatTime := command.ModelFlags(env, cmd), utcFlag(cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[[]statusEntry]{"tabular": writeStatusLog})
	lines := cmd.Flags().IntP("lines", "n", 20, "show this many of the latest; 0 for all that are kept")
	only := cmd.Flags().String("type", "", "show one type: juju-machine, machine, juju-container or container; for a unit, juju-unit, workload, or unit for both")
	days := cmd.Flags().Int("days", 0, "show every status of this many days back")
	fromDate := cmd.Flags().String("from-date", "", "show all from this `date` on, such as 2026-03-01")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *lines < 0 {
			return command.Usagef("-n cannot be negative")
		}
		if err := checkSubject(args[0], *only); err != nil {
			return err
		}
		since, err := earliest(cmd, *days, *fromDate)
		if err != nil {
			return err
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		read := readMachineLog
		if command.NamesUnit(args[0]) {
			read = readUnitLog
		}
		subject, err := conn.SelectMachineOrUnit(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		found, err := read(cmd.Context(), env, conn, subject, *only)
		if err != nil {
			return err
		}
		entries := []statusEntry{}
		for _, entry := range found {
			if !entry.at.AsTime().Before(since) {
				entry.Since, entry.Message = formatTime(entry.at), termsafe.Line(entry.Message)
				entries = append(entries, entry)
			}
		}
		if *lines > 0 && since.IsZero() {
			entries = entries[max(0, len(entries)-*lines):]
		}
		return output.Write(entries)
	}
	return cmd
}

// checkSubject checks a selector or a unit's name, and that it has statuses of the type.
func checkSubject(subject, only string) error {
	if !command.NamesUnit(subject) {
		if only != "" && !slices.Contains(agentTypes, only) && !slices.Contains(instanceTypes, only) {
			return command.Usagef("bad value %q for --type: want juju-machine, machine, juju-container or container", only)
		}
		return command.Selectors(nil, []string{subject})
	}
	if _, err := domain.ParseUnitName(subject); err != nil {
		return command.Usagef("%q is not a machine id or a unit, such as 3 or web/0", subject)
	}
	if !slices.Contains([]string{"", bothUnitTypes, unitAgentType, workloadType}, only) {
		return command.Usagef("bad value %q for --type: for a unit, want unit, juju-unit or workload", only)
	}
	return nil
}

// readMachineLog returns a machine's past statuses, of one type or of both.
func readMachineLog(ctx context.Context, env *command.Env, conn *command.Conn, id, only string) (entries []statusEntry, _ error) {
	request := &musterv1.ReadStatusLogRequest{Model: conn.Model, Machine: id}
	response, err := command.CallOrStale(ctx, conn.History().ReadStatusLog, request, &request.AllowStale)
	if err != nil {
		return nil, err
	}
	warnIfStale(env, response.GetStale())
	if ids := response.GetUnreachable(); len(ids) > 0 && !slices.Contains(instanceTypes, only) {
		env.Warnf("cannot reach controller %s; times when the agent was down may be missing", describe.MachineList(ids))
	}
	for _, entry := range response.GetEntries() {
		if isAgent := entry.GetAgent() != nil; only == "" || isAgent == slices.Contains(agentTypes, only) {
			entries = append(entries, viewStatus(entry, domain.MachineID(id)))
		}
	}
	return entries, nil
}

// earliest returns the start of the period that --days or --from-date asks for, or else zero.
func earliest(cmd *cobra.Command, days int, date string) (time.Time, error) {
	byDays, byDate := cmd.Flags().Changed("days"), cmd.Flags().Changed("from-date")
	switch {
	case !byDays && !byDate:
		return time.Time{}, nil
	case byDays && byDate, cmd.Flags().Changed("lines"):
		return time.Time{}, command.Usagef("give only one of -n, --days and --from-date")
	case byDays && days < 1:
		return time.Time{}, command.Usagef("--days must be at least 1")
	case byDays:
		return time.Now().AddDate(0, 0, -days), nil
	}
	since, err := parseTime(date, time.Now())
	if err != nil {
		return time.Time{}, command.Usagef("bad value %q for --from-date: %w", date, err)
	}
	return since, nil
}

func viewStatus(entry *musterv1.StatusLogEntry, id domain.MachineID) statusEntry {
	kind := 0
	if id.IsContainer() {
		kind = 1
	}
	machine := &musterv1.Machine{Agent: entry.GetAgent(), Instance: entry.GetInstance()}
	if agent := entry.GetAgent(); agent != nil {
		return statusEntry{
			Status: describe.Agent(machine), Message: agent.GetMessage(), at: agent.GetSince(), Type: agentTypes[kind],
			Life: describe.Life(entry.GetLife()),
		}
	}
	instance := entry.GetInstance()
	return statusEntry{Status: describe.Instance(machine), Message: instance.GetMessage(), at: instance.GetSince(), Type: instanceTypes[kind]}
}

func writeStatusLog(w io.Writer, entries []statusEntry) error {
	var table command.Table
	table.Row("Time", "Type", "Status", "Message")
	for _, entry := range entries {
		if entry.Life != "" {
			entry.Status += " (" + entry.Life + ")"
		}
		if entry.Reason != "" {
			entry.Message += " (" + entry.Reason + ")"
		}
		table.Row(entry.Since, entry.Type, entry.Status, entry.Message)
	}
	return table.Write(w)
}

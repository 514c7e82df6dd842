package logcmd

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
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
}

func statusLogCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-status-log MACHINE",
		Short: "Show a machine's past statuses",
		Long: `Show the statuses that a machine or container has had, oldest first: those of its
agent (type juju-machine or juju-container) and those of its instance (type
machine or container).`,
		Example: "  muster show-status-log 3\n  muster show-status-log 3 --type juju-machine -n 5 --utc",
		Args:    cobra.MatchAll(command.One("machine"), command.MachineIDs),
	}
	target, formatTime := command.ModelFlags(env, cmd), utcFlag(cmd)
	output := command.OutputFlags(env, cmd, "tabular", command.Formats[[]statusEntry]{"tabular": writeStatusLog})
	lines := cmd.Flags().IntP("lines", "n", 20, "show this many of the latest; 0 for all that are kept")
	only := cmd.Flags().String("type", "", "show one type: juju-machine, machine, juju-container or container")
	days := cmd.Flags().Int("days", 0, "show every status of this many days back")
	fromDate := cmd.Flags().String("from-date", "", "show all from this `date` on, such as 2026-03-01")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ofAgent, ofInstance := slices.Contains(agentTypes, *only), slices.Contains(instanceTypes, *only)
		switch {
		case *lines < 0:
			return command.Usagef("-n cannot be negative")
		case *only != "" && !ofAgent && !ofInstance:
			return command.Usagef("bad value %q for --type: want juju-machine, machine, juju-container or container", *only)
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
		request := &musterv1.ReadStatusLogRequest{Model: conn.Model, Machine: args[0]}
		response, err := command.CallOrStale(cmd.Context(), conn.History().ReadStatusLog, request, &request.AllowStale)
		if err != nil {
			return err
		}
		warnIfStale(env, response.GetStale())
		if ids := response.GetUnreachable(); len(ids) > 0 && !ofInstance {
			env.Warnf("cannot reach controller %s; times when the agent was down may be missing", describe.MachineList(ids))
		}
		entries := []statusEntry{}
		for _, entry := range response.GetEntries() {
			if cmp.Or(entry.GetAgent().GetSince(), entry.GetInstance().GetSince()).AsTime().Before(since) {
				continue
			}
			if isAgent := entry.GetAgent() != nil; *only == "" || isAgent == ofAgent {
				entries = append(entries, viewStatus(entry, domain.MachineID(args[0]), formatTime))
			}
		}
		if *lines > 0 && since.IsZero() {
			entries = entries[max(0, len(entries)-*lines):]
		}
		return output.Write(entries)
	}
	return cmd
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

func viewStatus(entry *musterv1.StatusLogEntry, id domain.MachineID, formatTime func(*timestamppb.Timestamp) string) statusEntry {
	kind := 0
	if id.IsContainer() {
		kind = 1
	}
	machine := &musterv1.Machine{Agent: entry.GetAgent(), Instance: entry.GetInstance()}
	if agent := entry.GetAgent(); agent != nil {
		return statusEntry{
			Status: describe.Agent(machine), Message: agent.GetMessage(), Since: formatTime(agent.GetSince()), Type: agentTypes[kind],
			Life: describe.Life(entry.GetLife()),
		}
	}
	instance := entry.GetInstance()
	return statusEntry{Status: describe.Instance(machine), Message: instance.GetMessage(), Since: formatTime(instance.GetSince()), Type: instanceTypes[kind]}
}

func writeStatusLog(w io.Writer, entries []statusEntry) error {
	var table command.Table
	table.Row("Time", "Type", "Status", "Message")
	for _, entry := range entries {
		if entry.Life != "" {
			entry.Status += " (" + entry.Life + ")"
		}
		table.Row(entry.Since, entry.Type, entry.Status, entry.Message)
	}
	return table.Write(w)
}

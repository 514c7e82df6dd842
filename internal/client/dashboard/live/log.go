package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	// A log starts with its last firstLogLines, and grows up to MostLogLines.
	firstLogLines, MostLogLines = 200, 1000
	// logPause gathers the lines of a busy agent.
	logPause = 200 * time.Millisecond
)

// Log is the end of what a machine or a unit has logged.
type Log struct {
	// Records has the oldest first.
	Records []*musterv1.LogRecord
	// Unreachable are the controllers whose share of the log is missing.
	Unreachable []string

	cursor []byte
}

// LogOf follows the log of a machine or a unit, from a level up.
func LogOf(model, entity string, level musterv1.LogLevel) Query[Log] {
	filter := &musterv1.LogFilter{Include: []string{entity}, Level: level}
	return Query[Log]{
		key: fmt.Sprintf("log %q %q %d", model, entity, level),
		// Each read waits on the controller until there is something new.
		schedule: schedule{every: logPause},
		read: func(ctx context.Context, conn *command.Conn, previous Log, _ News) (Log, error) {
			if previous.cursor == nil {
				request := &musterv1.ReadLogsRequest{Model: model, Filter: filter, NewestFirst: true, Limit: firstLogLines}
				page, err := command.CallOrStale(ctx, conn.Logs().ReadLogs, request, &request.AllowStale)
				slices.Reverse(page.GetRecords())
				return Log{withRecords(nil, page.GetRecords()), page.GetUnreachable(), page.GetCursor()}, err
			}
			request := &musterv1.FollowLogsRequest{Filter: filter, Cursor: previous.cursor}
			page, err := command.CallOrStale(ctx, conn.Logs().FollowLogs, request, &request.AllowStale)
			return Log{withRecords(previous.Records, page.GetRecords()), page.GetUnreachable(), page.GetCursor()}, err
		},
	}
}

// RecordID is the same for the copies of a record that an agent sent to two controllers.
func RecordID(record *musterv1.LogRecord) string {
	return fmt.Sprint(record.GetTime().AsTime().UnixNano(), "-", record.GetSequence())
}

// withRecords returns the end of a log that has gained some records, without repeats.
func withRecords(log, more []*musterv1.LogRecord) []*musterv1.LogRecord {
	seen := map[string]bool{}
	all := slices.DeleteFunc(slices.Concat(log, more), func(record *musterv1.LogRecord) bool {
		id := RecordID(record)
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
	return all[max(len(all)-MostLogLines, 0):]
}

package logcmd

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// Juju's names for the two statuses of a unit, and for both.
const unitAgentType, workloadType, bothUnitTypes = "juju-unit", "workload", "unit"

// readUnitLog returns a unit's past statuses, of one type or of both.
func readUnitLog(ctx context.Context, env *command.Env, conn *command.Conn, unit, only string) ([]statusEntry, error) {
	request := &musterv1.ReadUnitLogRequest{Model: conn.Model, Unit: unit}
	response, err := command.CallOrStale(ctx, conn.Applications().ReadUnitLog, request, &request.AllowStale)
	if err != nil {
		return nil, err
	}
	warnIfStale(env, response.GetStale())
	return lists.Filter(lists.Map(response.GetEntries(), viewUnitStatus), func(entry statusEntry) bool {
		return only == "" || only == bothUnitTypes || only == entry.Type
	}), nil
}

func viewUnitStatus(entry *musterv1.UnitLogEntry) statusEntry {
	if agent := entry.GetAgent(); agent != nil {
		reason := termsafe.Line(entry.GetFailure().GetReason())
		if code := entry.GetFailure().GetExitCode(); code != 0 {
			reason = fmt.Sprint("exit status ", code)
		}
		return statusEntry{Status: describe.UnitAgent(agent), Message: agent.GetMessage(), Reason: reason, Type: unitAgentType, at: agent.GetSince()}
	}
	workload := entry.GetWorkload()
	return statusEntry{Status: describe.Workload(workload), Message: workload.GetMessage(), Type: workloadType, at: workload.GetSince()}
}

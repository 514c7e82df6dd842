package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/checkup"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
)

type concern = func(*musterv1.WatchChangesResponse) bool

// inModel is concerned by some of the changes to one model.
func inModel(model string, concerns func(*musterv1.ModelChanges) bool) concern {
	return func(news *musterv1.WatchChangesResponse) bool {
		return slices.ContainsFunc(news.GetModels(), func(changes *musterv1.ModelChanges) bool {
			return changes.GetModel() == model && concerns(changes)
		})
	}
}

func applicationsOf(model string) concern {
	return inModel(model, func(changes *musterv1.ModelChanges) bool {
		return changes.GetApplications() || changes.GetAllMachines()
	})
}

// A task that has not ended says what it waits for, which is a machine or a unit.
func anythingIn(model string) concern {
	return inModel(model, func(*musterv1.ModelChanges) bool { return true })
}

// whole is a query that is read afresh each time. Its name and arguments identify it.
func whole[T any](concerns concern, read func(context.Context, *command.Conn) (T, error), name string, arguments ...any) Query[T] {
	return Query[T]{
		key:      fmt.Sprintf("%s %#v", name, arguments),
		read:     func(ctx context.Context, conn *command.Conn, _ T, _ News) (T, error) { return read(ctx, conn) },
		schedule: schedule{concerns: concerns},
	}
}

// Cluster is the controllers, and the models that the user may read.
type Cluster struct {
	*musterv1.GetControllerResponse
	// access cannot be read without quorum, and is then as it last was.
	access map[string]musterv1.ModelAccess
}

// AccessTo returns what the user may do in a model now.
func (c Cluster) AccessTo(model string) musterv1.ModelAccess { return c.access[model] }

// ClusterQuery is what every page starts from.
func ClusterQuery() Query[Cluster] {
	return Query[Cluster]{
		key:      "cluster",
		schedule: schedule{concerns: (*musterv1.WatchChangesResponse).GetCluster},
		read: func(ctx context.Context, conn *command.Conn, previous Cluster, _ News) (Cluster, error) {
			request := &musterv1.GetControllerRequest{}
			cluster, err := command.CallOrStale(ctx, conn.Controller().GetController, request, &request.AllowStale)
			if err != nil || cluster.GetStale() != nil {
				return Cluster{cluster, previous.access}, err
			}
			listed, err := command.Call(ctx, conn.ModelManager().ListModels, &musterv1.ListModelsRequest{})
			access := map[string]musterv1.ModelAccess{}
			for _, model := range listed.GetModels() {
				access[model.GetInfo().GetName()] = model.GetAccess()
			}
			return Cluster{cluster, access}, err
		},
	}
}

// QuickFindings is the checks of doctor that can follow every change.
func QuickFindings() Query[[]diagnosis.Finding] {
	query := whole(
		func(news *musterv1.WatchChangesResponse) bool { return news.GetCluster() || len(news.GetModels()) > 0 },
		func(ctx context.Context, conn *command.Conn) ([]diagnosis.Finding, error) {
			result, err := checkup.Quick(ctx, conn)
			return append(result.All, checkup.Certificate(conn)), err
		}, "quick findings")
	// Some findings come only with time, as when a hook has run for too long.
	query.every = time.Minute
	return query
}

// CostlyFindingsInterval is how often the cloud is listed while an overview is open.
const CostlyFindingsInterval = 15 * time.Minute

// CostlyFindings is the rest of doctor's checks.
func CostlyFindings() Query[[]diagnosis.Finding] {
	query := whole(nil, func(ctx context.Context, conn *command.Conn) ([]diagnosis.Finding, error) {
		result, err := checkup.Full(ctx, conn)
		return result.Costly, err
	}, "costly findings")
	query.every, query.rest, query.slow = CostlyFindingsInterval, CostlyFindingsInterval, true
	return query
}

// MachineHistory is a machine's past statuses.
func MachineHistory(model string, id domain.MachineID) Query[*musterv1.ReadStatusLogResponse] {
	changed := func(changes *musterv1.ModelChanges) bool {
		return changes.GetAllMachines() || slices.Contains(changes.GetMachines(), string(id))
	}
	return whole(inModel(model, changed), func(ctx context.Context, conn *command.Conn) (*musterv1.ReadStatusLogResponse, error) {
		request := &musterv1.ReadStatusLogRequest{Model: model, Machine: string(id)}
		return command.CallOrStale(ctx, conn.History().ReadStatusLog, request, &request.AllowStale)
	}, "machine history", model, id)
}

// UnitHistory is a unit's past statuses.
func UnitHistory(model string, unit domain.UnitName) Query[*musterv1.ReadUnitLogResponse] {
	return whole(applicationsOf(model), func(ctx context.Context, conn *command.Conn) (*musterv1.ReadUnitLogResponse, error) {
		request := &musterv1.ReadUnitLogRequest{Model: model, Unit: string(unit)}
		return command.CallOrStale(ctx, conn.Applications().ReadUnitLog, request, &request.AllowStale)
	}, "unit history", model, unit)
}

// Config is an application's options.
func Config(model string, application domain.ApplicationName) Query[*musterv1.GetApplicationConfigResponse] {
	return whole(applicationsOf(model), func(ctx context.Context, conn *command.Conn) (*musterv1.GetApplicationConfigResponse, error) {
		return command.Call(ctx, conn.Applications().GetApplicationConfig, &musterv1.GetApplicationConfigRequest{Model: model, Application: string(application)})
	}, "config", model, application)
}

// CharmActions is the actions of an application's charm, which has this digest.
func CharmActions(model string, application domain.ApplicationName, charm domain.Digest) Query[*musterv1.ListActionsResponse] {
	return whole(nil, func(ctx context.Context, conn *command.Conn) (*musterv1.ListActionsResponse, error) {
		return command.Call(ctx, conn.Operations().ListActions, &musterv1.ListActionsRequest{Model: model, Application: string(application)})
	}, "actions", model, application, charm)
}

// Operations is one page of a model's operations. The offset counts from the newest.
func Operations(model string, offset, limit int32) Query[*musterv1.ListOperationsResponse] {
	return whole(inModel(model, (*musterv1.ModelChanges).GetOperations), func(ctx context.Context, conn *command.Conn) (*musterv1.ListOperationsResponse, error) {
		return command.Call(ctx, conn.Operations().ListOperations, &musterv1.ListOperationsRequest{Model: model, Offset: offset, Limit: limit})
	}, "operations", model, offset, limit)
}

// Operation is one operation with its tasks.
func Operation(model string, id int64) Query[*musterv1.GetOperationResponse] {
	return whole(anythingIn(model), func(ctx context.Context, conn *command.Conn) (*musterv1.GetOperationResponse, error) {
		return command.Call(ctx, conn.Operations().GetOperation, &musterv1.GetOperationRequest{Model: model, Id: id})
	}, "operation", model, id)
}

// Task is one task with its output.
func Task(model string, id int64) Query[*musterv1.GetTaskResponse] {
	return whole(inModel(model, (*musterv1.ModelChanges).GetOperations), func(ctx context.Context, conn *command.Conn) (*musterv1.GetTaskResponse, error) {
		return command.Call(ctx, conn.Operations().GetTask, &musterv1.GetTaskRequest{Model: model, Id: id})
	}, "task", model, id)
}

// AuditFilter is as in a ReadAuditLogRequest.
type AuditFilter struct {
	Model, User, Action, Machine, Application string
	Before                                    int64
	Limit                                     int32
}

// Audit is one page of the audit log.
func Audit(filter AuditFilter) Query[*musterv1.ReadAuditLogResponse] {
	return whole((*musterv1.WatchChangesResponse).GetAudit, func(ctx context.Context, conn *command.Conn) (*musterv1.ReadAuditLogResponse, error) {
		request := &musterv1.ReadAuditLogRequest{
			Model: filter.Model, User: filter.User, Action: filter.Action, Machine: filter.Machine, Application: filter.Application,
			Before: filter.Before, Limit: filter.Limit,
		}
		return command.CallOrStale(ctx, conn.History().ReadAuditLog, request, &request.AllowStale)
	}, "audit", filter)
}

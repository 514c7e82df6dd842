package api

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const maxAuditPage = 1000

// HistoryService reads the audit log, and a machine's past statuses.
type HistoryService struct {
	Store *store.Store
	Peers *peer.Network
}

func (s *HistoryService) ReadAuditLog(ctx context.Context, request *musterv1.ReadAuditLogRequest) (*musterv1.ReadAuditLogResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	query := store.AuditQuery{
		User: domain.UserName(request.GetUser()), ModelName: request.GetModel(), Action: request.GetAction(), Before: request.GetBefore(),
	}
	if request.GetMachine() != "" {
		if query.Machine, err = domain.ParseMachineID(request.GetMachine()); err != nil {
			return nil, err
		}
	}
	if query.Application = request.GetApplication(); strings.Contains(query.Application, "/") {
		_, err = domain.ParseUnitName(query.Application)
	} else if query.Application != "" {
		_, err = domain.ParseApplicationName(query.Application)
	}
	if err != nil {
		return nil, err
	}
	if request.GetSince() != nil {
		query.Since = request.GetSince().AsTime()
	}
	if request.GetUntil() != nil {
		query.Until = request.GetUntil().AsTime()
	}
	limit := pageLimit(request.GetLimit(), maxAuditPage)
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ReadAuditLogResponse, error) {
		cluster, err := r.Cluster()
		if err != nil {
			return nil, err
		}
		if err := narrowAuditQuery(r, CallerOf(ctx), &query); err != nil {
			return nil, err
		}
		entries, err := r.AuditLog(query, limit+1)
		response := &musterv1.ReadAuditLogResponse{More: len(entries) > limit, AuditingEnabled: cluster.Settings().Auditing, Stale: stale}
		for _, entry := range entries[:min(limit, len(entries))] {
			wire := &musterv1.AuditEntry{
				Position: entry.Position, Time: timestamppb.New(entry.At), User: string(entry.User), Action: entry.Action,
				Model: entry.ModelName, Machines: domain.Strings(entry.Machines), Details: entry.Details,
				Applications: domain.Strings(entry.Applications), Units: domain.Strings(entry.Units),
			}
			if entry.Refusal != nil {
				wire.Refusal = entry.Refusal.Message
			}
			// An entry that was stored at format 1 has the paths of its URLs.
			RedactURLs(wire)
			response.Entries = append(response.Entries, wire)
		}
		return response, err
	})
}

// narrowAuditQuery keeps a user who may not read the controller to the models that they were granted.
func narrowAuditQuery(r store.Reader, who Caller, query *store.AuditQuery) error {
	if !who.Access.Includes(domain.ReadOnly) {
		query.Models = new(slices.AppendSeq([]domain.ModelUUID{}, maps.Keys(who.Grants)))
	}
	// The log goes by name, and the API server gives a granted model by its UUID.
	model, err := r.Model(domain.ModelUUID(query.ModelName))
	if domain.IsNotFound(err) {
		return nil
	}
	query.ModelName = model.Name
	return err
}

func (s *HistoryService) ReadStatusLog(ctx context.Context, request *musterv1.ReadStatusLogRequest) (*musterv1.ReadStatusLogResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	_, key, err := findMachine(ctx, s.Store, request.GetModel(), request.GetMachine())
	if err != nil {
		return nil, err
	}
	var view status.View
	snapshots, err := store.Read(ctx, s.Store, func(r store.Reader) (_ []store.StatusSnapshot, err error) {
		if view, err = readView(r, key.Model); err != nil {
			return nil, err
		}
		return r.StatusSnapshots(key)
	})
	if err != nil {
		return nil, err
	}
	changes := peer.AskWithin(ctx, logTailTimeout, view.Controllers.Membership.IDs(), logstore.ChangesMethod.With(s.Peers, key))
	return &musterv1.ReadStatusLogResponse{
		Entries: status.History(view.Model.Name, view.Settings, snapshots, slices.Concat(slices.Collect(maps.Values(changes))...)), Unreachable: unanswered(view.Controllers, changes), Stale: stale,
	}, nil
}

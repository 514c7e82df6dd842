package apiserver

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

func init() {
	registerService(v1.NewHistoryServiceHandler, map[string]audience{
		v1.HistoryServiceReadAuditLogProcedure:  staleReaders,
		v1.HistoryServiceReadStatusLogProcedure: staleReaders,
	})
}

const maxAuditPage = 1000

func (s *server) ReadAuditLog(ctx context.Context, request *musterv1.ReadAuditLogRequest) (*musterv1.ReadAuditLogResponse, error) {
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
	if request.GetSince() != nil {
		query.Since = request.GetSince().AsTime()
	}
	if request.GetUntil() != nil {
		query.Until = request.GetUntil().AsTime()
	}
	limit := pageLimit(request.GetLimit(), maxAuditPage)
	return store.Read(ctx, s.store, func(r store.Reader) (*musterv1.ReadAuditLogResponse, error) {
		cluster, err := r.Cluster()
		if err != nil {
			return nil, err
		}
		entries, err := r.AuditLog(query, limit+1)
		response := &musterv1.ReadAuditLogResponse{More: len(entries) > limit, AuditingEnabled: cluster.Settings().Auditing, Stale: stale}
		for _, entry := range entries[:min(limit, len(entries))] {
			wire := &musterv1.AuditEntry{
				Position: entry.Position, Time: timestamppb.New(entry.At), User: string(entry.User), Action: entry.Action,
				Model: entry.ModelName, Machines: domain.Strings(entry.Machines), Details: entry.Details,
			}
			if entry.Refusal != nil {
				wire.Refusal = entry.Refusal.Message
			}
			// An entry that was stored at format 1 has the paths of its URLs.
			redactMessage(wire.ProtoReflect())
			response.Entries = append(response.Entries, wire)
		}
		return response, err
	})
}

func (s *server) ReadStatusLog(ctx context.Context, request *musterv1.ReadStatusLogRequest) (*musterv1.ReadStatusLogResponse, error) {
	stale, err := staleness(ctx, request.GetAllowStale())
	if err != nil {
		return nil, err
	}
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	key := domain.MachineKey{Model: setting.Model.UUID}
	if key.ID, err = domain.ParseMachineID(request.GetMachine()); err != nil {
		return nil, err
	}
	var at scene
	moments, err := store.Read(ctx, s.store, func(r store.Reader) (_ []store.Moment, err error) {
		if at, err = readScene(r, key.Model); err != nil {
			return nil, err
		}
		return r.Moments(key)
	})
	if err != nil {
		return nil, err
	}
	shares := logstore.AskAll(ctx, s.Replica, at.controllers.Membership.Members, logTailTimeout, logstore.ChangesMethod, func(domain.MemberID) domain.MachineKey { return key })
	return &musterv1.ReadStatusLogResponse{
		Entries: statusLog(at.settings, moments, slices.Concat(slices.Collect(maps.Values(shares))...)), Unreachable: unanswered(at.controllers, shares), Stale: stale,
	}, nil
}

// statusLog describes a machine after each of its moments and each change in its
// presence, in the words of status, and keeps whatever differs from before.
func statusLog(settings config.ModelSettings, moments []store.Moment, changes []logstore.Change) (entries []*musterv1.StatusLogEntry) {
	slices.SortFunc(changes, func(a, b logstore.Change) int { return a.At.Compare(b.At) })
	// The present state of the cluster, such as an upgrade, says nothing of the past.
	s := scene{settings: settings, roll: presence.Roll{Otherwise: presence.Attached}}
	var machine domain.Provisioning
	var lastAgent, lastInstance *musterv1.StatusLogEntry
	look := func(at time.Time) {
		agent, instance := s.agentStatus(*machine.Machine), s.instanceStatus(machine, shownAttempt(machine))
		agent.Since, instance = nil, &musterv1.InstanceStatus{State: instance.GetState(), Message: instance.GetMessage()}
		if now := (&musterv1.StatusLogEntry{Status: &musterv1.StatusLogEntry_Agent{Agent: agent}, Life: lives[machine.Machine.Life]}); !proto.Equal(now, lastAgent) {
			lastAgent = proto.CloneOf(now)
			agent.Since, entries = timestamppb.New(at), append(entries, now)
		}
		if now := (&musterv1.StatusLogEntry{Status: &musterv1.StatusLogEntry_Instance{Instance: instance}}); !proto.Equal(now, lastInstance) {
			lastInstance = proto.CloneOf(now)
			instance.Since, entries = timestamppb.New(at), append(entries, now)
		}
	}
	for len(moments)+len(changes) > 0 {
		if len(changes) == 0 || len(moments) > 0 && !moments[0].At.After(changes[0].At) {
			machine = moments[0].Provisioning
			look(moments[0].At)
			moments = moments[1:]
			continue
		}
		if s.roll.Otherwise = presence.Attached; changes[0].Down {
			s.roll.Otherwise = presence.Absent
		}
		if machine.Machine != nil {
			look(changes[0].At)
		}
		changes = changes[1:]
	}
	return entries
}

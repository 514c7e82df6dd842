package apiserver

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// audit records what the calling user is about to do, if that changes no
// state; write records the rest. If it fails, the deed must not be done.
func (s *server) audit(ctx context.Context, deed store.Deed) error {
	cluster, err := store.Read(ctx, s.store, store.Reader.Cluster)
	if err != nil || !cluster.Settings().Auditing {
		return err
	}
	// The deed is done each time that it is asked for, whatever the request's id.
	origin := store.Origin{User: callerOf(ctx).User, Request: domain.RequestID(domain.NewUUID())}
	_, err = store.DoFor(ctx, s.Replica, origin, store.Audit{Deed: deed, Model: deed.Model})
	return err
}

// auditRefusal records a deed that the cluster's state did not allow, and that
// no command will record. Format 1 has no way to say so.
func (s *server) auditRefusal(ctx context.Context, deed store.Deed, reason string) error {
	recordable, err := store.Read(ctx, s.store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil || !recordable {
		return err
	}
	origin := store.Origin{User: callerOf(ctx).User, Request: domain.RequestID(domain.NewUUID())}
	if _, err := store.DoFor(ctx, s.Replica, origin, store.Audit{Deed: deed, Model: deed.Model, Refusal: reason}); !domain.IsRefusal(err) {
		return err
	}
	return nil
}

// forCaller hides the secrets in config from a user who may only read.
func forCaller(ctx context.Context, entries []*musterv1.ConfigEntry) []*musterv1.ConfigEntry {
	if callerOf(ctx).access != domain.Superuser {
		for _, entry := range entries {
			entry.Value = config.Redact(entry.GetKey(), entry.GetValue())
		}
	}
	return entries
}

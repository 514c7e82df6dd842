package api

import (
	"context"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Writer commits commands in the calling user's name, which puts them in the audit log.
type Writer struct {
	Store    *store.Store
	Proposer store.Proposer
	Fence    *fence.Fence
	Clock    clock.Clock
}

// write commits a user's command, once however often the request is sent.
func write[R any](ctx context.Context, w *Writer, command store.Command[R]) (R, error) {
	who := CallerOf(ctx)
	origin := store.Origin{User: who.User, Request: who.RequestID}
	if origin.Request == "" {
		// The replica itself may send it twice, across an election.
		origin.Request = domain.RequestID(domain.NewUUID())
	}
	result, err := store.DoFor(ctx, w.Proposer, origin, command)
	if err == nil {
		// This controller may have been frozen since it authorised the call.
		err = w.Fence.Check(ctx)
	}
	return result, err
}

// writeOrTry is write, or in a dry run says what write would do.
func writeOrTry[R any](ctx context.Context, w *Writer, dryRun bool, command store.Command[R]) (R, error) {
	if !dryRun {
		return write(ctx, w, command)
	}
	return store.TryFor(w.Store, w.Clock.Now(), triedBy(ctx), command)
}

// triedBy returns whose command a dry run stands for.
func triedBy(ctx context.Context) store.Origin {
	who := CallerOf(ctx)
	if who.Access == domain.ReadOnly && !who.ModelAccess.Includes(domain.ModelWrite) {
		// They may see everything, and can only be asking what a superuser's command would do.
		return store.Origin{}
	}
	return store.Origin{User: who.User}
}

// audit records what the calling user is about to do, if that changes no
// state; write records the rest. If it fails, the action must not be done.
func (w *Writer) audit(ctx context.Context, action store.AuditAction) error {
	cluster, err := store.Read(ctx, w.Store, store.Reader.Cluster)
	if err != nil || !cluster.Settings().Auditing {
		return err
	}
	// The action is done each time that it is asked for, whatever the request's id.
	origin := store.Origin{User: CallerOf(ctx).User, Request: domain.RequestID(domain.NewUUID())}
	_, err = store.DoFor(ctx, w.Proposer, origin, store.Audit{AuditAction: action, Model: action.Model})
	return err
}

// auditRefusal records an action that the cluster's state did not allow, and that
// no command will record. Format 1 has no way to say so.
func (w *Writer) auditRefusal(ctx context.Context, action store.AuditAction, reason string) error {
	recordable, err := store.Read(ctx, w.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil || !recordable {
		return err
	}
	origin := store.Origin{User: CallerOf(ctx).User, Request: domain.RequestID(domain.NewUUID())}
	if _, err := store.DoFor(ctx, w.Proposer, origin, store.Audit{AuditAction: action, Model: action.Model, Refusal: reason}); !domain.IsRefusal(err) {
		return err
	}
	return nil
}

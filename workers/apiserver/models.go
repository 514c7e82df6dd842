package apiserver

import (
	"context"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// scope is the model that a user's call has been let into. It is empty until the
// request has been read, which is after the call's context has been made.
type scope struct {
	// mu is held while the access is checked, so that the watch for a revocation
	// sees either the result or a state that the check has yet to read.
	mu     sync.Mutex
	model  domain.ModelUUID
	access domain.ModelAccess
}

type scopeKey struct{}

func withScope(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, &scope{})
}

func scopeOf(ctx context.Context) *scope { return ctx.Value(scopeKey{}).(*scope) }

func (s *scope) get() (domain.ModelUUID, domain.ModelAccess) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model, s.access
}

// modelGate checks a request against the caller's access to the model that it names.
// No service sees a request of a route for a model's users before the gate has.
type modelGate struct {
	auth *authorizer
	to   *route
}

func (g modelGate) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		if err := g.admit(ctx, request.Any().(proto.Message)); err != nil {
			return nil, err
		}
		who := api.CallerOf(ctx)
		_, who.ModelAccess = scopeOf(ctx).get()
		return next(api.WithCaller(ctx, who), request)
	}
}

func (g modelGate) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return next(ctx, &gatedConn{StreamingHandlerConn: conn, admit: func(first proto.Message) error { return g.admit(ctx, first) }})
	}
}

func (modelGate) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// gatedConn is a stream whose first message names its model. A service never sees one in a later message.
type gatedConn struct {
	connect.StreamingHandlerConn
	admit    func(first proto.Message) error
	admitted bool
}

func (c *gatedConn) Receive(into any) error {
	if err := c.StreamingHandlerConn.Receive(into); err != nil {
		return err
	}
	message := into.(proto.Message)
	if c.admitted {
		setModel(message, "")
		return nil
	}
	err := c.admit(message)
	c.admitted = err == nil
	return err
}

func (g modelGate) admit(ctx context.Context, request proto.Message) error {
	err := g.check(ctx, request)
	if domain.IsRefusal(err) && g.to.local && g.auth.Replica.Sync(ctx) == nil {
		// The grant may be new.
		err = g.check(ctx, request)
	}
	return err
}

func (g modelGate) check(ctx context.Context, request proto.Message) error {
	holder, needed := g.to.subject(request), g.to.allowed.modelAccess()
	name, who, admitted := modelOf(holder), api.CallerOf(ctx), scopeOf(ctx)
	admitted.mu.Lock()
	defer admitted.mu.Unlock()
	return g.auth.store.View(ctx, func(r store.Reader) error {
		user, err := api.CheckUserIn(r, who.Identity)
		if err != nil {
			return err
		}
		model, err := r.FindModel(name)
		if err != nil && !domain.IsNotFound(err) {
			return err
		}
		switch access := user.AccessTo(model.UUID); {
		case name == "" && g.to.modelOptional:
			return nil
		case !access.Includes(needed):
			return refuseModel(r, user, name, model, needed)
		case user.Grants[model.UUID] != "":
			// Otherwise the name could pass to a new model before the service looks it up.
			setModel(holder, string(model.UUID))
		}
		admitted.model, admitted.access = model.UUID, user.AccessTo(model.UUID)
		return nil
	})
}

const modelField = "model"

// modelOf returns "", which names no model, for a request that has no such field.
func modelOf(request proto.Message) string {
	message := request.ProtoReflect()
	if field := message.Descriptor().Fields().ByName(modelField); field != nil {
		return message.Get(field).String()
	}
	return ""
}

func setModel(request proto.Message, model string) {
	message := request.ProtoReflect()
	if field := message.Descriptor().Fields().ByName(modelField); field != nil {
		message.Set(field, protoreflect.ValueOfString(model))
	}
}

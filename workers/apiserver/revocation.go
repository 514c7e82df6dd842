package apiserver

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// briefCall spares the many short calls a goroutine and a watch each.
	briefCall = 100 * time.Millisecond
	// errorGrace is how long a revoked call has to send its error.
	errorGrace = 500 * time.Millisecond
)

// endWhenRevoked cancels a user's call as soon as this replica learns that their
// certificate is no good, or that they have less access than the call began with. The handler must call stop before it returns.
func (a *authorizer) endWhenRevoked(ctx context.Context, cancel context.CancelFunc, w http.ResponseWriter, who api.Caller) (stop func()) {
	done := make(chan struct{})
	timer := a.Clock.AfterFunc(briefCall, func() {
		defer close(done)
		if a.awaitRevocation(ctx, who) {
			cancel()
			// A handler that is copying bytes may not look at its context. Sockets
			// follow the wall clock, and a deadline fails only if the call is over.
			control := http.NewResponseController(w)
			_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now().Add(errorGrace))
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
	}
}

func (a *authorizer) awaitRevocation(ctx context.Context, who api.Caller) (revoked bool) {
	watch := a.store.Watch(store.Settings())
	defer watch.Close()
	for {
		model, access := scopeOf(ctx).get()
		err := a.store.View(ctx, func(r store.Reader) error { return checkStillAllowed(r, who, model, access) })
		if errors.Is(err, errors.Forbidden) {
			return true
		}
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return false
		}
	}
}

// checkStillAllowed fails with NotFound if the model has gone, which is for the service to tell.
func checkStillAllowed(r store.Reader, who api.Caller, model domain.ModelUUID, access domain.ModelAccess) error {
	user, err := api.CheckUserIn(r, who.Identity)
	if err == nil && model != "" {
		_, err = r.Model(model)
	}
	if err == nil && (!user.Access.Includes(who.Access) || !user.AccessTo(model).Includes(access)) {
		err = domain.Forbiddenf("the access of user %q has been revoked", who.User)
	}
	return err
}

// checkAgain authorises a caller a second time, once the request's body has arrived.
// The first check saw only the headers, and the body can follow at any time.
func (a *authorizer) checkAgain(to *route) connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (_ connect.AnyResponse, err error) {
			if to.allowed == controllerAgents {
				err = a.authorizeController(ctx, api.CallerOf(ctx))
			} else {
				_, err = a.authorizeUser(ctx, api.CallerOf(ctx), to)
			}
			if err != nil {
				return nil, err
			}
			return next(ctx, request)
		}
	}
}

package apiserver

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/store"
)

const (
	// briefCall spares the many short calls a goroutine and a watch each.
	briefCall = 100 * time.Millisecond
	// errorGrace is how long a revoked call has to send its error.
	errorGrace = 500 * time.Millisecond
)

// endWhenRevoked cancels a user's call as soon as this replica learns that their
// certificate is no good. The handler must call stop before it returns.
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
		if _, err := api.CheckUser(ctx, a.store, who.Identity); errors.Is(err, errors.Forbidden) {
			return true
		}
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return false
		}
	}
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

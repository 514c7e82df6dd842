package apiserver

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/juju/errors"

	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
)

const (
	// briefCall spares the many short calls a goroutine and a watch each.
	briefCall = 100 * time.Millisecond
	// lastWords is how long a revoked call has to send its error.
	lastWords = 500 * time.Millisecond
)

// endWhenRevoked cancels a user's call as soon as this replica hears that their
// certificate is no good. The handler must call stop before it returns.
func (s *server) endWhenRevoked(ctx context.Context, cancel context.CancelFunc, w http.ResponseWriter, request *http.Request, who caller) (stop func()) {
	if strings.HasPrefix(request.URL.Path, "/"+v1.UserServiceName+"/") {
		// Users who remove themselves are owed the answer. These calls use readmit.
		return func() {}
	}
	done := make(chan struct{})
	timer := s.Clock.AfterFunc(briefCall, func() {
		defer close(done)
		if s.awaitRevocation(ctx, who) {
			cancel()
			// A handler that is copying bytes may not look at its context. Sockets
			// follow the wall clock, and a deadline fails only if the call is over.
			control := http.NewResponseController(w)
			_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now().Add(lastWords))
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
	}
}

// readmit checks a user again once their request has arrived. The guard saw only
// its headers, and the body can follow at any time.
func (s *server) readmit(ctx context.Context, allowed audience) error {
	_, err := s.admitUser(ctx, callerOf(ctx), allowed)
	return err
}

// whyEnded returns why a user's call has been cancelled, or nil if it has not.
func (s *server) whyEnded(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	if _, err := s.checkUser(context.WithoutCancel(ctx), callerOf(ctx), readers); errors.Is(err, errors.Forbidden) {
		return err
	}
	return ctx.Err()
}

func (s *server) awaitRevocation(ctx context.Context, who caller) (revoked bool) {
	watch := s.store.Watch(store.Settings())
	defer watch.Close()
	for {
		if _, err := s.checkUser(ctx, who, readers); errors.Is(err, errors.Forbidden) {
			return true
		}
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return false
		}
	}
}

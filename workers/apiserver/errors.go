package apiserver

import (
	"context"
	stderrors "errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
)

// errorEncoder gives every error that leaves the API its code and headers. Nothing
// else in the worker or in the services chooses a code.
type errorEncoder struct {
	// stopped reports whether the replica has stopped, which makes any call fail.
	stopped func() bool
	logger  *slog.Logger
}

func (e errorEncoder) encode(err error) error {
	if err == nil {
		return nil
	}
	_, noQuorum := stderrors.AsType[*replica.NoQuorumError](err)
	_, hasCode := stderrors.AsType[*connect.Error](err)
	coded := apierror.Encode(err)
	switch {
	case coded != nil:
	case errors.Is(err, store.ErrRetiredCA):
		// Only a connection that is older than the rotation's end gets this far. The client makes another.
		coded = connect.NewError(connect.CodeUnavailable, err)
	case hasCode && !noQuorum:
		// It comes from Connect itself, or from another controller.
		return err
	case noQuorum, e.stopped(), errors.Is(err, replica.ErrNotReady), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		// The client tries another controller.
		coded = connect.NewError(connect.CodeUnavailable, err)
	default:
		e.logger.Error("a call failed", "error", err)
		return connect.NewError(connect.CodeInternal, err)
	}
	if noQuorum || errors.Is(err, api.ErrNoLeader) {
		coded.Meta().Set(agentapi.HeaderNoQuorum, "true")
	}
	if refusal, limited := stderrors.AsType[*admission.TooManyJoinsError](err); limited {
		coded.Meta().Set("Retry-After", strconv.Itoa(refusal.RetrySeconds))
	}
	return coded
}

func (e errorEncoder) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, e.encode(err)
	}
}

func (e errorEncoder) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error { return e.encode(next(ctx, conn)) }
}

func (errorEncoder) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// write answers with an error outside Connect's handlers: on a plain path, or before a service is reached.
func (e errorEncoder) write(w http.ResponseWriter, request *http.Request, err error) {
	err = e.encode(err)
	if request.Method != http.MethodPost || isStream(request) && connect.CodeOf(err) == connect.CodeUnavailable {
		// A stream's errors travel under status 200, which would hide from the
		// client that it should try elsewhere.
		request = request.Clone(request.Context())
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	_ = connect.NewErrorWriter().Write(w, request, err)
}

func isStream(request *http.Request) bool {
	return strings.HasPrefix(request.Header.Get("Content-Type"), "application/connect+")
}

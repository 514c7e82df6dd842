package apiserver

import (
	"context"
	stderrors "errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

// apiError gives an error its code. Unavailable tells the client to try
// another controller.
func (s *server) apiError(err error) error {
	if err == nil {
		return nil
	}
	if coded := apierror.Encode(err); coded != nil {
		return coded
	}
	if _, noQuorum := stderrors.AsType[*replica.NoQuorumError](err); noQuorum {
		failure := connect.NewError(connect.CodeUnavailable, err)
		failure.Meta().Set(api.HeaderNoQuorum, "true")
		return failure
	}
	if _, coded := stderrors.AsType[*connect.Error](err); coded {
		return err
	}
	if s.Replica.Stopped() || errors.Is(err, replica.ErrNotReady) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	s.Logger.Error("a call failed", "error", err)
	return connect.NewError(connect.CodeInternal, err)
}

func (s *server) translateErrors(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, s.apiError(err)
	}
}

// refuse answers a request that no service has seen.
func (s *server) refuse(w http.ResponseWriter, request *http.Request, err error) {
	err = s.apiError(err)
	isStream := strings.HasPrefix(request.Header.Get("Content-Type"), "application/connect+")
	if request.Method != http.MethodPost || isStream && connect.CodeOf(err) == connect.CodeUnavailable {
		// A stream's errors travel under status 200, which would hide from the
		// client that it should try elsewhere.
		request = request.Clone(request.Context())
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	_ = connect.NewErrorWriter().Write(w, request, err)
}

// invalid marks an error from a parser as the caller's fault.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return domain.NotValidf("%v", err)
}

// fromCloud marks an error as the cloud's, which no other controller would be spared.
func fromCloud(cloud domain.CloudName, err error) error {
	if err == nil {
		return nil
	}
	return domain.Conflictf("cloud %q: %v", cloud, err)
}

package apiserver

import (
	"context"
	stderrors "errors"
	"maps"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// urlRedactor hides the secret parts of URLs in everything that a read-only user
// is sent. Clouds and agents quote their endpoints, mirrors and proxies in their
// errors, which reach status, doctor and the logs, so no list of fields would do.
type urlRedactor struct{}

func (urlRedactor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		switch {
		case api.CallerOf(ctx).Access == domain.Superuser:
			return response, err
		case err != nil:
			return nil, redactError(err)
		}
		api.RedactURLs(response.Any().(proto.Message))
		return response, nil
	}
}

func (urlRedactor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if api.CallerOf(ctx).Access == domain.Superuser {
			return next(ctx, conn)
		}
		return redactError(next(ctx, redactingConn{conn}))
	}
}

func (urlRedactor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type redactingConn struct{ connect.StreamingHandlerConn }

func (c redactingConn) Send(message any) error {
	api.RedactURLs(message.(proto.Message))
	return c.StreamingHandlerConn.Send(message)
}

// redactError takes nil, or an error that errorEncoder has given a code. It keeps the code and the headers.
func redactError(err error) error {
	failure, coded := stderrors.AsType[*connect.Error](err)
	if !coded {
		return err
	}
	redacted := connect.NewError(failure.Code(), errors.New(config.RedactURLs(failure.Message())))
	maps.Copy(redacted.Meta(), failure.Meta())
	return redacted
}

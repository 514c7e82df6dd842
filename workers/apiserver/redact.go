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

// urlRedactor hides the secret parts of URLs in everything that anyone but a superuser
// is sent. Clouds and agents quote their endpoints, mirrors and proxies in their
// errors, which reach status, doctor and the logs, so no list of fields would do.
type urlRedactor struct{ to *route }

// redact leaves a model's own data whole for its writers, who could read it on the machines.
func (u urlRedactor) redact(ctx context.Context, message any) {
	if _, access := scopeOf(ctx).get(); !u.to.verbatim || !access.Includes(domain.ModelWrite) {
		api.RedactURLs(message.(proto.Message))
	}
}

func (u urlRedactor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		switch {
		case api.CallerOf(ctx).Access == domain.Superuser:
			return response, err
		case err != nil:
			return nil, redactError(err)
		}
		u.redact(ctx, response.Any())
		return response, nil
	}
}

func (u urlRedactor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if api.CallerOf(ctx).Access == domain.Superuser {
			return next(ctx, conn)
		}
		return redactError(next(ctx, redactingConn{conn, func(message any) { u.redact(ctx, message) }}))
	}
}

func (urlRedactor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type redactingConn struct {
	connect.StreamingHandlerConn
	redact func(message any)
}

func (c redactingConn) Send(message any) error {
	c.redact(message)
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

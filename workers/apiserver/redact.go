package apiserver

import (
	"context"
	stderrors "errors"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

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
		case callerOf(ctx).access == domain.Superuser:
			return response, err
		case err != nil:
			return nil, redactError(err)
		}
		redactMessage(response.Any().(proto.Message).ProtoReflect())
		return response, nil
	}
}

func (urlRedactor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if callerOf(ctx).access == domain.Superuser {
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
	redactMessage(message.(proto.Message).ProtoReflect())
	return c.StreamingHandlerConn.Send(message)
}

// redactError keeps an error's code and headers.
func redactError(err error) error {
	failure, coded := stderrors.AsType[*connect.Error](err)
	if !coded {
		if err == nil || config.RedactURLs(err.Error()) == err.Error() {
			return err
		}
		failure = connect.NewError(connect.CodeUnknown, err)
	}
	redacted := connect.NewError(failure.Code(), errors.New(config.RedactURLs(failure.Message())))
	for name, values := range failure.Meta() {
		redacted.Meta()[name] = values
	}
	return redacted
}

// redactMessage changes a message in place, at any depth.
func redactMessage(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				if redacted, changed := redactValue(field, list.Get(i)); changed {
					list.Set(i, redacted)
				}
			}
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, element protoreflect.Value) bool {
				if redacted, changed := redactValue(field.MapValue(), element); changed {
					value.Map().Set(key, redacted)
				}
				return true
			})
		default:
			if redacted, changed := redactValue(field, value); changed {
				message.Set(field, redacted)
			}
		}
		return true
	})
}

// redactValue returns the replacement for a string that needs one, and changes a message in place.
func redactValue(field protoreflect.FieldDescriptor, value protoreflect.Value) (_ protoreflect.Value, changed bool) {
	if field.Kind() == protoreflect.StringKind {
		redacted := config.RedactURLs(value.String())
		return protoreflect.ValueOfString(redacted), redacted != value.String()
	}
	if field.Kind() == protoreflect.MessageKind {
		redactMessage(value.Message())
	}
	return value, false
}

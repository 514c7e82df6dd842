// Package apierror translates between the kinds of error of github.com/juju/errors
// and the codes that the API sends. So errors.Is(err, errors.NotFound) means the same
// in a controller and in its callers.
package apierror

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"github.com/juju/errors"
)

// The kinds that juju/errors lacks.
const (
	// Conflict means that the present state does not allow the request.
	Conflict = errors.ConstError("conflict")
	// Unavailable means that this controller cannot answer now. Another may.
	Unavailable = errors.ConstError("unavailable")
	// Aborted means that something else has taken the call's place.
	Aborted = errors.ConstError("aborted")
)

var translations = []struct {
	kind errors.ConstError
	code connect.Code
}{
	{errors.NotValid, connect.CodeInvalidArgument},
	{errors.NotFound, connect.CodeNotFound},
	{Conflict, connect.CodeFailedPrecondition},
	{errors.Forbidden, connect.CodePermissionDenied},
	{errors.Unauthorized, connect.CodeUnauthenticated},
	{errors.AlreadyExists, connect.CodeAlreadyExists},
	{errors.NotImplemented, connect.CodeUnimplemented},
	{errors.QuotaLimitExceeded, connect.CodeResourceExhausted},
	{errors.Timeout, connect.CodeDeadlineExceeded},
	{Unavailable, connect.CodeUnavailable},
	{Aborted, connect.CodeAborted},
}

// New returns an error of a kind, whose text is exactly the message.
func New(kind errors.ConstError, format string, args ...any) error {
	err := errors.NewErr(format, args...)
	err.SetLocation(1)
	return errors.WithType(&err, kind)
}

// IsAny reports whether an error is of any of the kinds.
func IsAny(err error, kinds ...errors.ConstError) bool {
	return slices.ContainsFunc(kinds, func(kind errors.ConstError) bool { return errors.Is(err, kind) })
}

// Unanswered reports whether a call failed because no controller could answer it.
func Unanswered(err error) bool { return IsAny(err, Unavailable, errors.Timeout) }

// Encode returns an error as a controller sends it, and nil if it is of no kind.
func Encode(err error) *connect.Error {
	for _, translation := range translations {
		if !errors.Is(err, translation.kind) {
			continue
		}
		var coded *connect.Error
		if errors.As(err, &coded) && coded.Code() == translation.code {
			return coded
		}
		return connect.NewError(translation.code, err)
	}
	return nil
}

// Decode gives an error that a call returned the kind that its code stands for.
// It stays a [*connect.Error], with the same text.
func Decode(err error) error {
	coded, isCoded := err.(*connect.Error)
	if !isCoded {
		return err
	}
	for _, translation := range translations {
		if translation.code != coded.Code() {
			continue
		}
		newError := connect.NewError
		if connect.IsWireError(coded) {
			newError = connect.NewWireError
		}
		// An error that is only a code wraps nothing that could carry the kind.
		cause := cmp.Or(coded.Unwrap(), errors.New(""))
		decoded := newError(coded.Code(), errors.WithType(cause, translation.kind))
		maps.Copy(decoded.Meta(), coded.Meta())
		for _, detail := range coded.Details() {
			decoded.AddDetail(detail)
		}
		return decoded
	}
	return err
}

// Decoding is the option that has a client pass every error through [Decode].
func Decoding() connect.ClientOption { return connect.WithInterceptors(decoder{}) }

type decoder struct{}

func (decoder) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, Decode(err)
	}
}

func (decoder) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return func(ctx context.Context, method connect.Spec) connect.StreamingClientConn {
		return decodedStream{next(ctx, method)}
	}
}

func (decoder) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return next
}

type decodedStream struct{ connect.StreamingClientConn }

func (s decodedStream) Send(message any) error { return Decode(s.StreamingClientConn.Send(message)) }

func (s decodedStream) Receive(message any) error {
	return Decode(s.StreamingClientConn.Receive(message))
}

func (s decodedStream) CloseRequest() error  { return Decode(s.StreamingClientConn.CloseRequest()) }
func (s decodedStream) CloseResponse() error { return Decode(s.StreamingClientConn.CloseResponse()) }

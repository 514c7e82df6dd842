package command

import (
	"context"
	"time"

	"connectrpc.com/connect"
)

// Unanswered reports whether a call failed because no controller could answer it.
func Unanswered(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded
}

// Pause waits before a call is repeated. It is false if the context ends first.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

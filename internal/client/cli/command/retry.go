package command

import (
	"context"
	"time"
)

// Pause waits before a call is repeated. It is false if the context ends first.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// Package admission keeps the load of a large fleet from starving raft. It limits
// how fast one controller lets agents join, attach, download and learn of changes,
// and ends their streams gradually when it loses its leader.
//
// It judges only load. The api-server worker decides who may call what.
package admission

import (
	"context"
)

// attachesPerCore keeps the work that one barrier sets off well within an election timeout.
const attachesPerCore = 32

// AttachLimiter bounds how many agents at once wait for a raft barrier in order
// to attach. All that share a barrier resume at the same instant, ahead of raft in
// the scheduler's queue. The busier the controller, the slower its barriers, and
// so the fewer agents it lets in.
type AttachLimiter chan struct{}

// NewAttachLimiter returns the limiter for a controller with so many cores.
func NewAttachLimiter(cores int) AttachLimiter { return make(AttachLimiter, attachesPerCore*cores) }

// Do waits until fewer agents than the limit are attaching, and then calls barrier.
// It gives up with ErrLostContact if lostContact closes first.
func (l AttachLimiter) Do(ctx context.Context, lostContact <-chan struct{}, barrier func(context.Context) error) error {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return barrier(ctx)
	case <-lostContact:
		return ErrLostContact
	case <-ctx.Done():
		return ctx.Err()
	}
}

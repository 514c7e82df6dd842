package listen

import (
	"context"
	"net"
	"runtime"

	"github.com/juju/clock"
	"golang.org/x/time/rate"

	"github.com/muster-ha/muster/internal/loop"
)

const (
	// handshakesPerCore is a second's worth. It leaves about half of each core free.
	handshakesPerCore = 300
	handshakeBurst    = 64
)

// Paced slows a listener to what its TLS handshakes can keep up with. A whole
// fleet that connects at once then waits in the kernel's queue, and not ahead
// of raft's heartbeats in the scheduler's. It stops waiting when ctx ends.
func Paced(ctx context.Context, listener net.Listener, clk clock.Clock) net.Listener {
	perSecond := rate.Limit(handshakesPerCore * runtime.GOMAXPROCS(0))
	return paced{Listener: listener, ctx: ctx, clock: clk, turns: rate.NewLimiter(perSecond, handshakeBurst)}
}

type paced struct {
	net.Listener
	ctx   context.Context
	clock clock.Clock
	turns *rate.Limiter
}

func (p paced) Accept() (net.Conn, error) {
	now := p.clock.Now()
	if wait := p.turns.ReserveN(now, 1).DelayFrom(now); wait > 0 {
		// Closing the listener is what ends Accept.
		_ = loop.Pause(p.ctx, p.clock, wait, nil)
	}
	return p.Listener.Accept()
}

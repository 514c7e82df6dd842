package listen

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/muster-ha/muster/internal/base/loop"
)

const (
	// handshakesPerCore is a second's worth. It leaves about half of each core free.
	handshakesPerCore = 300
	handshakeBurst    = 64
	handshakeTimeout  = 30 * time.Second
	acceptPause       = 100 * time.Millisecond
	// Beyond usualBacklog goroutines that wait for each core, every one of them
	// holds the next connection back, though never for longer than longestHold.
	usualBacklog = 4
	holdEach     = 250 * time.Microsecond
	longestHold  = 25 * time.Millisecond
)

// holdFor slows the handshakes while the process has less of its cores than the
// fixed pace allows for: others share them, or it is collecting garbage.
func holdFor(runnable, cores int) time.Duration {
	return min(time.Duration(max(runnable/cores-usualBacklog, 0))*holdEach, longestHold)
}

// TLS returns a listener whose connections have been through their handshake,
// well or badly. It is for a port that a whole fleet connects to at once.
//
// Handshakes are paced, so that the fleet waits in the kernel's queue and not
// ahead of raft's heartbeats in the scheduler's. Each has a goroutine of its
// own, since it grows a stack that its connection would then keep.
func TLS(ctx context.Context, plain net.Listener, config *tls.Config, clk clock.Clock) net.Listener {
	l := &tlsListener{Listener: plain, config: config, clock: clk, shaken: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(ctx)
	l.tasks.Go(l.accept)
	return l
}

type tlsListener struct {
	net.Listener
	config *tls.Config
	clock  clock.Clock
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	shaken chan net.Conn
}

func (l *tlsListener) accept() {
	cores := runtime.GOMAXPROCS(0)
	turns := rate.NewLimiter(rate.Limit(handshakesPerCore*cores), handshakeBurst)
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for {
		raw, err := l.Listener.Accept()
		// Running out of descriptors passes.
		pause := acceptPause
		if err == nil && abandoned(raw) {
			_ = raw.Close()
			continue
		} else if err == nil {
			l.tasks.Go(func() { l.shake(tls.Server(raw, l.config)) })
			now := l.clock.Now()
			metrics.Read(runnable)
			pause = max(turns.ReserveN(now, 1).DelayFrom(now), holdFor(int(runnable[0].Value.Uint64()), cores))
		}
		if errors.Is(err, net.ErrClosed) || pause > 0 && loop.Pause(l.ctx, l.clock, pause, nil) != nil {
			return
		}
	}
}

// abandoned reports whether the client gave up while it waited in the queue. Its
// hello can still be read, and answering that would only keep the others waiting.
func abandoned(conn net.Conn) (hungUp bool) {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket {
		return false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
			hungUp = ready > 0
		})
	}
	return hungUp
}

func (l *tlsListener) shake(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	// The connection remembers a failure, for its server to report.
	_ = conn.HandshakeContext(ctx)
	select {
	case l.shaken <- conn:
	case <-l.ctx.Done():
		_ = conn.Close()
	}
}

func (l *tlsListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.shaken:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *tlsListener) Close() error {
	l.stop()
	defer l.tasks.Wait()
	return l.Listener.Close()
}

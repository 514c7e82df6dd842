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
	// When more than usualBacklog goroutines wait for each core, each extra one delays
	// the next connection by delayPerGoroutine, up to longestDelay in all.
	usualBacklog      = 4
	delayPerGoroutine = 250 * time.Microsecond
	longestDelay      = 25 * time.Millisecond
)

// loadDelay slows the handshakes while the process has less of its cores than the
// fixed pace allows for: others share them, or it is collecting garbage.
func loadDelay(runnable, cores int) time.Duration {
	return min(time.Duration(max(runnable/cores-usualBacklog, 0))*delayPerGoroutine, longestDelay)
}

// TLS returns a listener whose connections have finished their handshake, or
// failed it. It is for a port that a whole fleet connects to at once.
//
// Handshakes are paced, so that the fleet waits in the kernel's queue and not
// ahead of raft's heartbeats in the scheduler's. Each has a goroutine of its
// own, since it grows a stack that its connection would then keep.
func TLS(ctx context.Context, plain net.Listener, config *tls.Config, clk clock.Clock) net.Listener {
	l := &tlsListener{Listener: plain, config: config, clock: clk, ready: make(chan net.Conn)}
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
	ready  chan net.Conn
}

func (l *tlsListener) accept() {
	cores := runtime.GOMAXPROCS(0)
	limiter := rate.NewLimiter(rate.Limit(handshakesPerCore*cores), handshakeBurst)
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for {
		raw, err := l.Listener.Accept()
		// An error such as running out of descriptors is temporary.
		pause := acceptPause
		if err == nil && abandoned(raw) {
			_ = raw.Close()
			continue
		} else if err == nil {
			l.tasks.Go(func() { l.handshake(tls.Server(raw, l.config)) })
			now := l.clock.Now()
			metrics.Read(runnable)
			pause = max(limiter.ReserveN(now, 1).DelayFrom(now), loadDelay(int(runnable[0].Value.Uint64()), cores))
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
			events, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
			hungUp = events > 0
		})
	}
	return hungUp
}

func (l *tlsListener) handshake(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	// The connection remembers a failure, for its server to report.
	_ = conn.HandshakeContext(ctx)
	select {
	case l.ready <- conn:
	case <-l.ctx.Done():
		_ = conn.Close()
	}
}

func (l *tlsListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.ready:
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

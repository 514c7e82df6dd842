package listen

import (
	"crypto/tls"
	stderrors "errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/juju/clock"
)

func TestABusyProcessShakesHandsMoreSlowlyButNeverStops(t *testing.T) {
	for _, test := range []struct {
		runnable, cores int
		want            time.Duration
	}{
		{0, 1, 0},
		{2 * usualBacklog, 2, 0},
		{2 * (usualBacklog + 8), 2, 8 * delayPerGoroutine},
		{2 * (usualBacklog + 8), 16, 0},
		{10_000, 2, longestDelay},
	} {
		if got := loadDelay(test.runnable, test.cores); got != test.want {
			t.Errorf("with %d waiting for %d cores it holds for %s; want %s", test.runnable, test.cores, got, test.want)
		}
	}
}

func TestAClientThatGaveUpInTheQueueGetsNoHandshake(t *testing.T) {
	plain, err := TCP(t.Context(), netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	dial := func() *net.TCPConn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", plain.Addr().String())
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			_, err = conn.Write([]byte("hello"))
		}
		if err != nil {
			t.Fatal(err)
		}
		return conn.(*net.TCPConn)
	}
	gone := dial()
	// Lingering makes Close wait until the other end has heard of it.
	if err := stderrors.Join(gone.SetLinger(60), gone.Close()); err != nil {
		t.Fatal(err)
	}
	waiting := dial()

	listener := TLS(t.Context(), plain, &tls.Config{MinVersion: tls.VersionTLS13}, clock.WallClock)
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if conn.RemoteAddr().String() != waiting.LocalAddr().String() {
		t.Errorf("it took %s, and %s is the one that waits", conn.RemoteAddr(), waiting.LocalAddr())
	}
	_, _ = conn.Close(), listener.Close()
}

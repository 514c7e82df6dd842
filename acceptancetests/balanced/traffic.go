package balanced

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// pause lies between two calls of one kind, to leave the machines some of the processor.
const pause = 100 * time.Millisecond

// UnderTraffic runs disturb while a visitor fetches pages through the balancer and an operator writes to the
// controllers. Neither tries again, and the test fails if any page or write does. The test's own process must
// be able to reach the balancer. The writes change the model's constraints.
func (s Site) UnderTraffic(t testing.TB, disturb func()) {
	t.Helper()
	url := "http://" + net.JoinHostPort(s.principals(t)["balancer"]["balancer/0"].Address, BalancerPort)
	defer repeat(t, "request", func(int) error {
		page, err := getDirectly(t, url)
		if err == nil && !strings.Contains(page, " from hello/") {
			return fmt.Errorf("the page is %q", page)
		}
		return err
	})()
	defer repeat(t, "write", func(n int) error { return s.writeAndRead(t, n) })()
	disturb()
}

// writeAndRead stores a value that differs for each n, and reads it back.
func (s Site) writeAndRead(t testing.TB, n int) error {
	model, value := s.Cluster.Name+":"+s.Model, fmt.Sprint("cores=", n)
	if result := s.Cluster.Run(t, "set-model-constraints", "-m", model, value); result.Code != 0 {
		return fmt.Errorf("%s", result)
	}
	if result := s.Cluster.Run(t, "model-constraints", "-m", model); strings.TrimSpace(result.Stdout) != value {
		return fmt.Errorf("%s was stored, but:\n%s", value, result)
	}
	return nil
}

// repeat calls try with 1, 2 and so on until it is stopped. The first call ends before repeat returns.
func repeat(t testing.TB, what string, try func(n int) error) (stop func()) {
	var calls int
	var slowest time.Duration
	call := func() {
		calls++
		began := time.Now()
		if err := try(calls); err != nil {
			t.Errorf("%s %d, begun at %s, failed: %v", what, calls, began.Format(time.StampMilli), err)
		}
		slowest = max(slowest, time.Since(began))
	}
	call()
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
				call()
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
		t.Logf("%d %ss, of which the slowest took %s", calls, what, slowest.Round(time.Millisecond))
	}
}

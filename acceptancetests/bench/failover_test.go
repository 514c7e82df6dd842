//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

var (
	trials    = flag.Int("trials", 20, "failovers of each kind")
	saturated = flag.Duration("saturated", 10*time.Minute, "how long to count elections with every core busy")
)

var faults = []struct {
	name   string
	signal syscall.Signal
}{{"killed", syscall.SIGKILL}, {"frozen", syscall.SIGSTOP}}

// outage signals a leader, and times the next write.
func outage(b *testing.B, pid int, signal syscall.Signal, write func()) time.Duration {
	for range 6 {
		write()
	}
	// The fault falls anywhere between two heartbeats.
	time.Sleep(rand.N(100 * time.Millisecond))
	return timed(func() {
		must(b, syscall.Kill(pid, signal))
		awaitStopped(b, pid)
		write()
	})
}

func setConstraints(ctx context.Context, client *api.Client) error {
	_, err := client.Models().SetConstraints(ctx, &musterv1.SetConstraintsRequest{Model: model, Constraints: fmt.Sprintf("mem=%dM", 1+rand.N(4096))})
	return err
}

func (s *site) failovers(b *testing.B, signal syscall.Signal) (outages sample) {
	for range *trials {
		leader, client := s.nodes[s.leader(b)], s.Dial(b)
		outages = append(outages, outage(b, probe.Agent(b, leader), signal, func() { must(b, setConstraints(harness.Context(b), client)) }))
		client.Close()
		if signal == syscall.SIGKILL {
			leader.PowerOn(b)
		} else {
			leader.Thaw(b)
		}
		s.WaitForControllers(b, "0", "1", "2")
	}
	return outages
}

// etcdTry is how long a put gets before it is sent again. Left alone, one that
// reached a frozen member or was forwarded to a dead one would wait for seconds.
const etcdTry = 50 * time.Millisecond

func (e *etcd) failovers(b *testing.B, signal syscall.Signal) (outages sample) {
	for range *trials {
		leader, client := e.leader(b), e.dial(b, e.members...)
		outages = append(outages, outage(b, leader.process.Process.Pid, signal, func() {
			for began := time.Now(); ; {
				ctx, cancel := context.WithTimeout(b.Context(), etcdTry)
				_, err := client.Put(ctx, "constraints", "mem=4096M")
				cancel()
				if err == nil || time.Since(began) > time.Minute {
					must(b, err)
					return
				}
			}
		}))
		_ = client.Close()
		if signal == syscall.SIGKILL {
			leader.stop()
			leader.start(b)
		} else {
			must(b, leader.process.Process.Signal(syscall.SIGCONT))
		}
	}
	return outages
}

func BenchmarkFailover(b *testing.B) {
	timeout := domain.Cluster{}.Settings().ElectionTimeout.Milliseconds()
	var peers [2]map[syscall.Signal]sample
	for i, flags := range [][]string{nil, {"--election-timeout", fmt.Sprint(timeout), "--heartbeat-interval", fmt.Sprint(timeout / 10)}} {
		e := newEtcd(b, mutualTLS, flags...)
		peers[i] = map[syscall.Signal]sample{}
		for _, fault := range faults {
			peers[i][fault.signal] = e.failovers(b, fault.signal)
			note("etcd, leader %s: %s", fault.name, peers[i][fault.signal])
		}
		e.stop()
	}
	s := newSite(b)
	for _, fault := range faults {
		own := s.failovers(b, fault.signal)
		share := ratio(own.median(), peers[0][fault.signal].median())
		judge(share <= 0.5, "muster, leader %s: %s; %.2f x etcd (at most 0.5), and %.2f x etcd on the same timeout",
			fault.name, own, share, ratio(own.median(), peers[1][fault.signal].median()))
	}
}

// traffic writes and reads from several clients until stop is called.
func (s *site) traffic(b *testing.B, clients int, pause time.Duration) (stop func() (calls, failures int64)) {
	var calls, failures atomic.Int64
	var stopping atomic.Bool
	var running sync.WaitGroup
	for range clients {
		client := s.Dial(b)
		running.Go(func() {
			for ; !stopping.Load(); time.Sleep(pause) {
				ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
				_, readErr := client.Machines().Status(ctx, &musterv1.StatusRequest{Model: model})
				for _, err := range []error{readErr, setConstraints(ctx, client)} {
					if calls.Add(1); err != nil {
						failures.Add(1)
						note("a call failed: %v", err)
					}
				}
				cancel()
			}
		})
	}
	stop = func() (int64, int64) {
		stopping.Store(true)
		running.Wait()
		return calls.Load(), failures.Load()
	}
	b.Cleanup(func() { stop() })
	return stop
}

func BenchmarkLeaderRemoval(b *testing.B) {
	const removals = 10
	s := newSite(b)
	stop := s.traffic(b, 8, 5*time.Millisecond)
	for range removals {
		leader := s.leader(b)
		s.MustRun(b, "remove-machine", leader, "--no-prompt", "--wait")
		s.MustRun(b, "enable-ha", "--wait")
		if slices.Contains(s.Status(b).IDs(), leader) {
			b.Fatalf("machine %s is still there", leader)
		}
	}
	calls, failures := stop()
	judge(failures == 0, "%d of %d calls failed while %d leaders were removed (0)", failures, calls, removals)
}

func BenchmarkElectionsUnderLoad(b *testing.B) {
	s := newSite(b)
	address := s.addresses(b)["0"]
	before := s.metric(b, address, termMetric)
	ctx, stopBurning := context.WithCancel(b.Context())
	defer stopBurning()
	burners := runtime.NumCPU()
	for range burners {
		burner := exec.CommandContext(ctx, "sh", "-c", "while :; do :; done")
		// In one session they would share one part of the CPU.
		burner.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
		must(b, burner.Start())
		b.Cleanup(func() { _ = burner.Wait() })
	}
	stop := s.traffic(b, 1, 100*time.Millisecond)
	time.Sleep(*saturated)
	calls, failures := stop()
	elections := s.metric(b, address, termMetric) - before
	judge(elections == 0 && failures == 0, "%.0f elections in %s beside %d busy loops (0); %d of %d calls failed", elections, *saturated, burners, failures, calls)
}

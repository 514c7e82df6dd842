//go:build bench

package bench

import (
	"context"
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

var notifications = flag.Int("notifications", 600, "watched writes, at ten a second")

// watched is a machine's writer, and when its own watch has had a change.
type watched struct {
	write writer
	heard chan notice
}

type notice struct {
	version string
	at      time.Time
}

// watchers owns the goroutines that read the watches.
type watchers struct {
	ctx     context.Context
	cancel  context.CancelFunc
	reading sync.WaitGroup
	all     []watched
}

func newWatchers(b *testing.B) *watchers {
	w := &watchers{}
	w.ctx, w.cancel = context.WithTimeout(b.Context(), stepTimeout)
	return w
}

func (w *watchers) stop() {
	w.cancel()
	w.reading.Wait()
}

// add takes a watch whose first message says that it is open.
func (w *watchers) add(b *testing.B, write writer, receive func() (version string, open bool)) {
	if _, open := receive(); !open {
		b.Fatal("a watch did not open")
	}
	machine := watched{write: write, heard: make(chan notice, 1)}
	w.all = append(w.all, machine)
	w.reading.Go(func() {
		defer close(machine.heard)
		for version, open := receive(); open; version, open = receive() {
			select {
			case machine.heard <- notice{version, time.Now()}:
			case <-w.ctx.Done():
			}
		}
	})
}

// attach watches a machine through one client, and writes to it through another.
func (w *watchers) attach(b *testing.B, watching, writing *api.Client) {
	write := statusWriter(writing)
	// The connection is made before anything is timed.
	must(b, write(w.ctx, 0))
	stream, err := watching.Agent().Attach(w.ctx, &musterv1.AttachRequest{})
	must(b, err)
	w.add(b, write, func() (string, bool) { open := stream.Receive(); return stream.Msg().GetReportedVersion(), open })
}

// latencies times the notice of each write, from its sending and from its
// acknowledgement. No client sees the commit, but a leader acknowledges right after it.
func (w *watchers) latencies(b *testing.B, writes int, interval time.Duration) (fromSend, fromAck sample) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for i := range writes {
		<-ticker.C
		machine, sent := w.all[i%len(w.all)], time.Now()
		must(b, machine.write(w.ctx, 1+i))
		acknowledged := time.Now()
		heard, open := <-machine.heard
		if !open || !strings.HasPrefix(heard.version, versionAt(1+i)) {
			b.Fatalf("write %d was followed by %q, on a watch that is open: %t", 1+i, heard.version, open)
		}
		fromSend, fromAck = append(fromSend, heard.at.Sub(sent)), append(fromAck, heard.at.Sub(acknowledged))
	}
	return fromSend, fromAck
}

func BenchmarkWatches(b *testing.B) {
	const count, interval = 1000, 100 * time.Millisecond
	e, w := newEtcd(b, mutualTLS), newWatchers(b)
	writers, clients := e.putWriters(b, count, e.leader(b))
	for i, write := range writers {
		must(b, write(w.ctx, 0))
		client := e.dial(b, e.members[i%len(e.members)])
		clients = append(clients, client)
		events := client.Watch(w.ctx, keyOf(i), clientv3.WithCreatedNotify())
		w.add(b, write, func() (value string, open bool) {
			response, open := <-events
			for _, event := range response.Events {
				value = string(event.Kv.Value)
			}
			return value, open && response.Err() == nil
		})
	}
	peerFromSend, peer := w.latencies(b, *notifications, interval)
	w.stop()
	clients.close()
	e.stop()
	note("etcd, from the leader's acknowledgement: %s", peer)
	note("etcd, from sending: %s", peerFromSend)

	s := newSite(b)
	machines, leader := s.machineClients(b, count), s.addresses(b)[s.leader(b)]
	w = newWatchers(b)
	defer w.stop()
	for agent, client := range machines {
		w.attach(b, client, agent.takeOver(b, leader))
	}
	defer s.profile(b, "watches", time.Duration(*notifications)*interval/2)()
	ownFromSend, own := w.latencies(b, *notifications, interval)
	share, shareFromSend := ratio(own.quantile(0.99), peer.quantile(0.99)), ratio(ownFromSend.quantile(0.99), peerFromSend.quantile(0.99))
	judge(own.quantile(0.99) <= peer.quantile(0.99), "muster, from the leader's acknowledgement: %s; p99 is %.2f x etcd (at most 1.0)", own, share)
	judge(shareFromSend <= 1, "muster, from sending: %s; p99 is %.2f x etcd (at most 1.0)", ownFromSend, shareFromSend)
}

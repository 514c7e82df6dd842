//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var writing = flag.Duration("writing", 10*time.Second, "how long each measure of writes lasts")

// writer makes one durable write, which differs from its last.
type writer func(ctx context.Context, sequence int) error

func versionAt(sequence int) string { return fmt.Sprintf("0.0.%07d", sequence) }

// statusWriter sends an agent's report of its machine.
func statusWriter(client *api.Client) writer {
	agent := client.Agent()
	return func(ctx context.Context, sequence int) error {
		_, err := agent.ReportStarted(ctx, &musterv1.ReportStartedRequest{Version: versionAt(sequence), Hostname: "node-00000", Base: "ubuntu@24.04"})
		return err
	}
}

// entrySize is that of such a report in muster's log, and so of each put.
func entrySize(b *testing.B) int {
	envelope, err := store.Seal(store.Origin{}, store.ReportStarted{
		Claim: domain.NewClaim(), Agent: domain.Agent{Version: versionAt(0), Hostname: "node-00000", Base: plugins.Base{OS: "ubuntu", Channel: "24.04"}},
	})
	must(b, err)
	entry, err := json.Marshal(envelope)
	must(b, err)
	return len(entry)
}

func keyOf(machine int) string { return fmt.Sprintf("machine/%05d", machine) }

// putWriters returns writers with a key and a connection each, spread over the members.
func (e *etcd) putWriters(b *testing.B, count int, members ...*etcdMember) (writers []writer, clients etcdClients) {
	padding := strings.Repeat("x", entrySize(b)-len(keyOf(0))-len(versionAt(0)))
	for i := range count {
		client := e.dial(b, members[i%len(members)])
		clients = append(clients, client)
		writers = append(writers, func(ctx context.Context, sequence int) error {
			_, err := client.Put(ctx, keyOf(i), versionAt(sequence)+padding)
			return err
		})
	}
	return writers, clients
}

// machineClients adds machines, and returns a client for each, spread over the controllers.
func (s *site) machineClients(b *testing.B, count int) map[*hostedAgent]*api.Client {
	s.add(b, count)
	addresses, clients := slices.Collect(maps.Values(s.addresses(b))), map[*hostedAgent]*api.Client{}
	for i, agent := range s.agents.all() {
		clients[agent] = agent.takeOver(b, addresses[i%len(addresses)])
	}
	return clients
}

// throughput is the writes a second of writers that never pause.
func throughput(b *testing.B, span time.Duration, writers ...writer) float64 {
	ctx, cancel := context.WithTimeout(b.Context(), span+time.Minute)
	defer cancel()
	var done atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for _, write := range writers {
		running.Go(func() {
			for time.Since(began) < span {
				if err := write(ctx, int(done.Add(1))); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	return float64(done.Load()) / time.Since(began).Seconds()
}

type rates struct{ many, one float64 }

// ratesOf has the lone client use each connection in turn.
func ratesOf(b *testing.B, writers []writer, beside func() (wait func())) (measured rates) {
	throughput(b, time.Second, writers...)
	wait := beside()
	measured.many = throughput(b, *writing, writers...)
	wait()
	measured.one = throughput(b, *writing/2, func(ctx context.Context, sequence int) error { return writers[sequence%len(writers)](ctx, sequence) })
	return measured
}

func BenchmarkWrites(b *testing.B) {
	const clients = 64
	peer := map[transportSecurity]rates{}
	b.Run("etcd", func(b *testing.B) {
		for _, security := range []transportSecurity{mutualTLS, plainText} {
			e := newEtcd(b, security)
			writers, connections := e.putWriters(b, clients, e.members...)
			peer[security] = ratesOf(b, writers, func() func() { return func() {} })
			note("etcd, puts of %d bytes: %.0f a second from %d clients, %.0f from one", entrySize(b), peer[security].many, clients, peer[security].one)
			connections.close()
			e.stop()
		}
	})
	b.Run("muster", func(b *testing.B) {
		s := newSite(b)
		var writers []writer
		for _, client := range s.machineClients(b, clients) {
			writers = append(writers, statusWriter(client))
		}
		own := ratesOf(b, writers, func() func() { return s.profile(b, "writes", *writing) })
		judge(own.many >= peer[mutualTLS].many, "muster: %.0f a second from %d clients; %.2f x etcd (at least 1.0), and %.2f x etcd without TLS",
			own.many, clients, own.many/peer[mutualTLS].many, own.many/peer[plainText].many)
		note("muster: %.0f a second from one client; %.2f x etcd, and %.2f x etcd without TLS", own.one, own.one/peer[mutualTLS].one, own.one/peer[plainText].one)
	})
}

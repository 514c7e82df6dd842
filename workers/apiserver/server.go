// Package apiserver serves the API on every controller. It depends on the
// replica alone, and not on leading, so it keeps answering through an election.
package apiserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/errand"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// Presence tracks which agents are attached.
type Presence interface {
	Attach(ctx context.Context, claim presence.Claim) (presence.Admission, error)
	Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error)
	// LastKnown is Roll for when there is no leader.
	LastKnown(ctx context.Context, model domain.ModelUUID) presence.Roll
	// Attached counts the agents that are attached to this controller.
	Attached() int
}

// Config is what the worker needs.
type Config struct {
	// Agent is where a controller saves a certificate that it has issued to itself.
	Agent       *agentconfig.Live
	Replica     *replica.Replica
	Presence    Presence
	Fence       *fence.Fence
	Addresses   []netip.AddrPort
	CACert      string
	Certificate func() (*tls.Certificate, error)
	Blobs       blobs.Dir
	Clock       clock.Clock
	Logger      *slog.Logger
}

// Worker is the API server.
type Worker struct {
	loop.Worker
}

// server implements every service.
type server struct {
	Config
	store     *store.Store
	directory notify.Value[directory]
	// agentNews is set when something changes that every agent is told of.
	agentNews notify.Value[struct{}]
	touch     touch
	door      door
	joins     joinLimiter
	briefings briefings
	strays    strayContainers
	newsQueue *rate.Limiter
	errands   *errand.Exchange
	// censusWanted takes the channel on which a caller awaits a census.
	censusWanted chan chan<- census
}

// New opens the API port on each address.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	roots, err := pki.Roots(config.CACert)
	if err != nil {
		return nil, err
	}
	var listeners []net.Listener
	for _, address := range config.Addresses {
		listener, err := listen.TCP(ctx, address)
		if err != nil {
			for _, opened := range listeners {
				_ = opened.Close()
			}
			return nil, errors.Annotate(err, "opening the API port")
		}
		listeners = append(listeners, listener)
	}
	cores := runtime.GOMAXPROCS(0)
	s := &server{Config: config, store: config.Replica.Store(), door: newDoor(cores), newsQueue: newNewsQueue(cores), censusWanted: make(chan chan<- census)}
	s.errands = errand.NewExchange(errand.Config{Replica: config.Replica, Presence: config.Presence, Clock: config.Clock, Logger: config.Logger})
	httpServer := &http.Server{
		Handler:     s.guard(s.refuseDuplicates(s.routes())),
		ConnContext: withConnection,
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS13,
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return config.Certificate() },
			// The library's own check would shut out a machine that has come to
			// renew. The guard deals with expiry, call by call.
			ClientAuth: tls.RequestClientCert,
			ClientCAs:  roots,
			VerifyConnection: func(state tls.ConnectionState) error {
				if len(state.PeerCertificates) == 0 {
					return nil
				}
				return pki.VerifyClientIgnoringExpiry(roots, state.PeerCertificates[0], config.Clock.Now())
			},
			// Clients keep one connection, and a ticket would outlast its certificate.
			SessionTicketsDisabled: true,
		},
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		// Pings end the streams of an agent that has frozen or been cut off.
		HTTP2:    &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 15 * time.Second},
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	w := &Worker{}
	return w, w.Start("api-server", func(ctx context.Context) error { return s.run(ctx, httpServer, listeners) })
}

func (s *server) run(ctx context.Context, httpServer *http.Server, listeners []net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	httpServer.BaseContext = func(net.Listener) context.Context { return ctx }
	// The server writes to its own.
	tlsConfig := httpServer.TLSConfig.Clone()
	for _, listener := range listeners {
		group.Go(func() error {
			// Serve closes it.
			if err := httpServer.Serve(listen.TLS(ctx, listener, tlsConfig, s.Clock)); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	group.Go(func() error { return s.keepDirectory(ctx) })
	group.Go(func() error {
		s.touch.keep(ctx, s.Clock, s.Replica.Leader, s.Presence.Attached)
		return nil
	})
	group.Go(func() error { return s.keepOwnCertificate(ctx) })
	group.Go(func() error { return s.watchOwnClock(ctx) })
	group.Go(func() error { return s.keepTakingCensuses(ctx) })
	defer s.serveVitals()()
	defer s.serveRemovals()()
	defer s.errands.Serve()()
	group.Go(func() error {
		<-ctx.Done()
		// Clients send what was in flight to another controller.
		return httpServer.Close()
	})
	return group.Wait()
}

// serveHealth answers at once from memory, since clients use it to tell a slow
// controller from a frozen one.
func (s *server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if leader, _ := s.Replica.Leader(); leader == "" {
		http.Error(w, "no leader", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

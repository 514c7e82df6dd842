// Package apiserver serves the API on every controller. It ends TLS, authorises each
// call by the table in routes.go, and passes it to a service of internal/controller/api.
//
// It depends on the replica alone, and not on leading, so it keeps answering through an election.
package apiserver

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// Presence tracks which agents are attached.
type Presence interface {
	api.Attacher
	api.PresenceReader
}

// Config is what the worker needs.
type Config struct {
	// Agent has this controller's certificate, and saves one that it has issued to itself.
	Agent *agentconfig.Live
	// Replica is this controller's copy of the state, and its way to the other controllers.
	Replica *replica.Replica
	// Presence is told of the agents that attach here, and knows of those elsewhere.
	Presence Presence
	// Fence knows whether a newer generation has replaced this cluster.
	Fence *fence.Fence
	// Addresses are where to listen.
	Addresses []netip.AddrPort
	// CACert is the cluster's CA certificate, in PEM. Callers' certificates must come from it.
	CACert string
	// Certificate returns this controller's present certificate, for each handshake.
	Certificate func() (*tls.Certificate, error)
	// Blobs is the folder of this controller's binaries.
	Blobs blobs.Dir
	// Clock judges certificates and tokens, and times every wait.
	Clock clock.Clock
	// Logger takes the worker's log and the services'.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot run the worker.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
	case c.Fence == nil:
		return errors.NotValidf("nil Fence")
	case c.CACert == "":
		return errors.NotValidf("empty CACert")
	case c.Certificate == nil:
		return errors.NotValidf("nil Certificate")
	case c.Blobs == "":
		return errors.NotValidf("empty Blobs")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	case slices.Contains(c.Addresses, netip.AddrPort{}):
		return errors.NotValidf("empty address in Addresses")
	}
	return nil
}

// Worker is the API server.
type Worker struct {
	loop.Worker
}

// New opens the API port on each address.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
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
	s := newServices(config, config.Replica.Store())
	auth := &authorizer{
		store: s.store, replica: config.Replica, fence: config.Fence, presence: config.Presence,
		attaches: admission.NewAttachLimiter(runtime.GOMAXPROCS(0)), contact: s.contact, strays: s.selfCheck.Strays, clock: config.Clock,
	}
	httpServer := &http.Server{
		Handler:     newRouter(s, auth, errorEncoder{stopped: config.Replica.Stopped, logger: config.Logger}),
		ConnContext: api.WithConnection,
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS13,
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return config.Certificate() },
			// The library's own check would shut out a machine that has come to
			// renew. The authorizer deals with expiry, call by call.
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
	return w, w.Start("api-server", func(ctx context.Context) error { return run(ctx, config, s, httpServer, listeners) })
}

func run(ctx context.Context, config Config, s *services, httpServer *http.Server, listeners []net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	httpServer.BaseContext = func(net.Listener) context.Context { return ctx }
	// The server writes to its own.
	tlsConfig := httpServer.TLSConfig.Clone()
	for _, listener := range listeners {
		group.Go(func() error {
			// Serve closes it.
			if err := httpServer.Serve(listen.TLS(ctx, listener, tlsConfig, config.Clock)); ctx.Err() == nil {
				return errors.Annotate(err, "serving the API")
			}
			return nil
		})
	}
	group.Go(func() error { return s.run(ctx) })
	group.Go(func() error {
		return errors.Annotate(keepOwnCertificate(ctx, config), "reissuing this controller's certificate")
	})
	group.Go(func() error {
		<-ctx.Done()
		// Clients send what was in flight to another controller.
		return httpServer.Close()
	})
	return group.Wait()
}

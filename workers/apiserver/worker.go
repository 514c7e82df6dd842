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
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/changefeed"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/fence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Presence tracks which agents are attached.
type Presence interface {
	api.Attacher
	api.PresenceReader
	changefeed.Leader
}

// Config is what the worker needs.
type Config struct {
	// Agent has the cluster's CA, and this controller's certificate and binaries. It saves
	// a certificate that the controller has issued to itself.
	Agent *agentconfig.Live
	// Replica is this controller's copy of the state, and its way to the other controllers.
	Replica *replica.Replica
	// Presence is told of the agents that attach here, and knows of those elsewhere.
	Presence Presence
	// Fence knows whether a newer generation has replaced this cluster.
	Fence *fence.Fence
	// Addresses are where to listen.
	Addresses []netip.AddrPort
	// SharesHost is true for an agent that is not its host's own service.
	SharesHost bool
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
	// Relay carries commands to the agents, whose streams the server holds.
	Relay *execrelay.Exchange
}

// New opens the API port on each address.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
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
	w := &Worker{Relay: execrelay.NewExchange(execrelay.Config{Replica: config.Replica, Presence: config.Presence, Clock: config.Clock, Logger: config.Logger})}
	return w, w.Start("api-server", func(ctx context.Context) error { return run(ctx, config, w.Relay, serverTLS(ctx, config), listeners) })
}

func serverTLS(ctx context.Context, config Config) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return config.Agent.Certificate() },
		// The library's own check would shut out a machine that has come to
		// renew. The authorizer deals with expiry, call by call.
		ClientAuth: tls.RequestClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil
			}
			return verifyClient(ctx, config, state.PeerCertificates[0])
		},
		// Clients keep one connection, and a ticket would outlast its certificate.
		SessionTicketsDisabled: true,
	}
}

func run(ctx context.Context, config Config, relay *execrelay.Exchange, tlsConfig *tls.Config, listeners []net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	s := newServices(ctx, config, relay)
	var open connections
	httpServer := &http.Server{
		Handler:     newRouter(s),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: api.WithConnection,
		ConnState:   open.track,
		// The server writes to its own.
		TLSConfig:         tlsConfig.Clone(),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		// Pings end the streams of an agent that has frozen or been cut off.
		HTTP2:    &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 15 * time.Second},
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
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
		return errors.Annotate(open.followRotations(ctx, config.Replica.Store()), "following rotations of the CA")
	})
	group.Go(func() error {
		return errors.Annotate(keepOwnCertificate(ctx, config), "reissuing this controller's certificate")
	})
	group.Go(func() error {
		<-ctx.Done()
		defer s.lister.Wait()
		// Clients send what was in flight to another controller.
		return httpServer.Close()
	})
	return group.Wait()
}

// Package api is the Go client of muster's controllers.
//
// The services are defined in proto/muster/v1. A [Client] sends each call to
// whichever controller answers, prefers the leader, and learns the addresses
// of new controllers from their replies. Each call carries a request id, so a
// write that is sent again after a failover happens once.
package api

import (
	"cmp"
	"context"
	"crypto/tls"
	stderrors "errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
)

// ServerName is the name in every controller's certificate, whatever its address.
const ServerName = "muster-controller"

// BaseURL starts the URL of every request made through [Client.HTTPClient].
const BaseURL = "https://" + ServerName

// HealthPath answers without authentication.
const HealthPath = "/health"

// Headers of the protocol.
const (
	// HeaderRequestID makes a write safe to send again.
	HeaderRequestID = "Muster-Request-Id"
	// HeaderControllers lists every controller's addresses, with commas between.
	HeaderControllers = "Muster-Controllers"
	// HeaderLeader lists the leader's addresses, with commas between.
	HeaderLeader = "Muster-Leader"
	// HeaderNoQuorum marks a refusal by a controller that cannot reach a majority.
	HeaderNoQuorum = "Muster-No-Quorum"
	// HeaderReattachWithin gives the milliseconds over which a controller's
	// agents spread their return when their streams end.
	HeaderReattachWithin = "Muster-Reattach-Within"
)

// Config says how to reach a cluster, and as whom.
type Config struct {
	// Addresses are host:port pairs of any of the controllers.
	Addresses []string
	// CACert is the cluster's CA certificate, in PEM. During a rotation there are two.
	CACert string
	// CurrentCACert, if set, is asked at each new connection, and takes the place of CACert.
	CurrentCACert func() string
	// OnAuthority, if set, is called with each reply's [HeaderAuthority], before the call returns.
	OnAuthority func(ctx context.Context, header string)
	// Certificate is asked for at each new connection. It may be nil.
	Certificate func() (*tls.Certificate, error)
	// Token authorises a caller that has no certificate yet.
	Token string
	// Spread picks a controller at random instead of following the leader.
	Spread bool
	// Process, if set, says at each call which agent makes it.
	Process func() AgentProcess
	// OnAddresses, if set, is called when the controllers' addresses change.
	OnAddresses func(addresses []string)
	// OnGeneration, if set, is called when a controller shows a newer generation than
	// Generation. Controllers of older generations then refuse the client's changes.
	OnGeneration func(generation uint64)
	// Generation is the newest that the caller has seen before, or zero.
	Generation uint64
	// Logger, if set, gets a debug line for each try.
	Logger *slog.Logger
}

// Client calls a cluster. It is safe for concurrent use.
type Client struct {
	// http sends a request to whichever controller takes it.
	http *http.Client
	// direct sends a request once, to the address in its URL.
	direct    http.RoundTripper
	transport *http.Transport
	book      *addressBook
}

// New returns a client, which connects when it is first used.
func New(config Config) (*Client, error) {
	if len(config.Addresses) == 0 {
		return nil, errors.New("no controller addresses")
	}
	for _, address := range config.Addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, errors.Annotate(err, "bad controller address")
		}
	}
	tlsConfig := &tls.Config{ServerName: ServerName, MinVersion: tls.VersionTLS13}
	if config.CurrentCACert != nil {
		followCAs(tlsConfig, config.CurrentCACert)
		config.CACert = config.CurrentCACert()
	}
	var err error
	if tlsConfig.RootCAs, err = parseRoots(config.CACert); err != nil {
		return nil, err
	}
	if config.Certificate != nil {
		tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return config.Certificate()
		}
	}
	transport := &http.Transport{
		TLSClientConfig:     tlsConfig,
		DialContext:         (&net.Dialer{Timeout: silenceTimeout}).DialContext,
		TLSHandshakeTimeout: silenceTimeout,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		// Pings end the streams of a controller that has frozen or been cut off.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 8 * time.Second},
	}
	if config.Spread {
		transport.TLSHandshakeTimeout = agentHandshakeTimeout
	}
	logger := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	book := newAddressBook(config)
	anyController := &failover{next: transport, book: book, token: config.Token, logger: logger}
	return &Client{
		http:      &http.Client{Transport: streamRefusals{withProcess(withGenerations(withAuthority(anyController, config.OnAuthority), config), config.Process)}},
		direct:    streamRefusals{withProcess(transport, config.Process)},
		transport: transport,
		book:      book,
	}, nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Options are the options that the service clients are made with.
func Options() []connect.ClientOption {
	// Compressing small messages costs more time and memory than it saves.
	return []connect.ClientOption{connect.WithAcceptCompression("gzip", nil, nil), apierror.Decoding()}
}

// HTTPClient sends requests for URLs under [BaseURL] to the cluster. A request
// may be sent to several controllers at once, so a large one needs a GetBody
// that gives a new reader each time.
func (c *Client) HTTPClient() *http.Client { return c.http }

// Get requests a plain path, such as [HealthPath], through [Client.HTTPClient]. The caller
// must close the response's body, and can learn of a refusal from [ResponseError].
func (c *Client) Get(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	return c.http.Do(request)
}

// Addresses returns the controllers' addresses as a controller last gave them.
func (c *Client) Addresses() []string { return c.book.all() }

// SetAddresses replaces the controllers' addresses, unless given none.
func (c *Client) SetAddresses(addresses []string) { c.book.replace(addresses) }

// Close closes the connections that have no call in flight. The client
// connects afresh if it is used again.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// IsNoQuorum reports whether a call failed because no majority of the
// controllers could be reached.
func IsNoQuorum(err error) bool {
	failure, ok := stderrors.AsType[*connect.Error](err)
	return ok && failure.Meta().Get(HeaderNoQuorum) != ""
}

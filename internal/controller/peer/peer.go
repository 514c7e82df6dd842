// Package peer carries calls between controllers: JSON over HTTP/2, on the port
// that raft uses. The replica owns the connections, and authenticates them.
//
// During an upgrade the controller at the other end runs another release. So a
// method's path never changes, and its request and response only ever gain fields.
package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// Method is the path of a call between controllers, with the types that it carries.
type Method[Request, Response any] string

const (
	// maxCallSize fits the largest command, and a list of every machine.
	maxCallSize   = 32 << 20
	headerTimeout = 5 * time.Second
)

// Config is what a Network needs from the replica.
type Config struct {
	// Self is this controller's member id.
	Self domain.MemberID
	// Dial returns an authenticated TLS connection to a member, which speaks HTTP/2.
	Dial func(ctx context.Context, member domain.MemberID) (net.Conn, error)
	// WithLeader calls try with each leader in turn, until a try succeeds or there
	// can be no leader.
	WithLeader func(ctx context.Context, try func(ctx context.Context, leader domain.MemberID) error) error
	// Logger takes the HTTP server's complaints.
	Logger *slog.Logger
}

// Network is one controller's means to call the others, and to answer them.
type Network struct {
	config Config
	client *http.Client
	// handlers maps the path of each method that is being served to its handler.
	handlers sync.Map
}

// handler is the same answer in two forms.
type handler struct {
	// remote answers other controllers.
	remote http.Handler
	// local is the function that was given to Serve, for this controller's own calls.
	local any
}

// NewNetwork returns a Network, which answers other controllers only during Run.
func NewNetwork(config Config) *Network {
	return &Network{config: config, client: &http.Client{Transport: &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, HTTP2: http2Config(), MaxConnsPerHost: 2,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			member, _, _ := net.SplitHostPort(address)
			return config.Dial(ctx, domain.MemberID(member))
		},
	}}}
}

func http2Config() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 5 * time.Second, MaxConcurrentStreams: 4096}
}

// Self returns this controller's member id.
func (n *Network) Self() domain.MemberID { return n.config.Self }

// Run answers calls until the listener is closed. The listener must yield only TLS
// connections from members that may call. The context of each call ends with ctx.
func (n *Network) Run(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler: http.HandlerFunc(n.route), HTTP2: http2Config(), ReadHeaderTimeout: headerTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug),
	}
	_ = server.Serve(listener)
	_ = server.Close()
}

type callerKey struct{}

func (n *Network) route(w http.ResponseWriter, request *http.Request) {
	found, served := n.handlers.Load(request.URL.Path)
	if !served {
		http.Error(w, "not served here just now", http.StatusServiceUnavailable)
		return
	}
	// The handshake admitted the caller, and retirement closes its connections.
	caller, _ := pki.IdentityOf(request.TLS.PeerCertificates[0])
	found.(handler).remote.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), callerKey{}, caller.Member)))
}

// Serve answers a method on this controller, until stop is called.
func Serve[Request, Response any](n *Network, method Method[Request, Response],
	answer func(ctx context.Context, from domain.MemberID, request Request) (Response, error),
) (stop func()) {
	remote := connect.NewUnaryHandlerSimple(string(method), func(ctx context.Context, request *Request) (*Response, error) {
		response, err := answer(ctx, ctx.Value(callerKey{}).(domain.MemberID), *request)
		return &response, err
	}, connect.WithCodec(jsonCodec{}), connect.WithReadMaxBytes(maxCallSize), connect.WithCompression("gzip", nil, nil))
	n.handlers.Store(string(method), handler{remote: remote, local: answer})
	return func() { n.handlers.Delete(string(method)) }
}

// Together returns a function that stops serving several methods.
func Together(stops ...func()) (stop func()) {
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Call calls a method on one controller, which may be this one.
func Call[Request, Response any](ctx context.Context, n *Network, to domain.MemberID, method Method[Request, Response], request Request) (Response, error) {
	if found, served := n.handlers.Load(string(method)); served && to == n.config.Self {
		return found.(handler).local.(func(context.Context, domain.MemberID, Request) (Response, error))(ctx, to, request)
	}
	client := connect.NewClient[Request, Response](n.client, "https://"+string(to)+string(method),
		connect.WithCodec(jsonCodec{}), connect.WithAcceptCompression("gzip", nil, nil))
	response, err := client.CallUnary(ctx, connect.NewRequest(&request))
	if err != nil {
		return *new(Response), err
	}
	return *response.Msg, nil
}

// CallLeader calls a method on whichever controller leads, and again after a
// failure or an election, so the method must be safe to repeat.
func CallLeader[Request, Response any](ctx context.Context, n *Network, method Method[Request, Response], request Request) (Response, error) {
	var response Response
	err := n.config.WithLeader(ctx, func(ctx context.Context, leader domain.MemberID) (err error) {
		response, err = Call(ctx, n, leader, method, request)
		return err
	})
	return response, err
}

type jsonCodec struct{}

func (jsonCodec) Name() string { return "json" }

// Marshal leaves bare bytes as they are: as JSON, a binary costs more to encode than to send.
func (jsonCodec) Marshal(value any) ([]byte, error) {
	if raw, ok := value.(*[]byte); ok {
		return bytes.Clone(*raw), nil
	}
	return json.Marshal(value)
}

func (jsonCodec) Unmarshal(data []byte, value any) error {
	if raw, ok := value.(*[]byte); ok {
		*raw = bytes.Clone(data)
		return nil
	}
	return json.Unmarshal(data, value)
}

package replica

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

// Method names a call between controllers, and fixes the types that it carries as JSON.
type Method[Request, Response any] string

// maxCallSize fits the largest command, and a list of every machine.
const maxCallSize = 32 << 20

type callerKey struct{}

// Serve answers a method on this controller, until stop is called.
func Serve[Request, Response any](r *Replica, method Method[Request, Response],
	answer func(ctx context.Context, from domain.MemberID, request Request) (Response, error),
) (stop func()) {
	handler := connect.NewUnaryHandlerSimple(string(method), func(ctx context.Context, request *Request) (*Response, error) {
		response, err := answer(ctx, ctx.Value(callerKey{}).(domain.MemberID), *request)
		return &response, err
	}, connect.WithCodec(jsonCodec{}), connect.WithReadMaxBytes(maxCallSize), connect.WithCompression("gzip", nil, nil))
	calls := r.network.calls
	calls.handlers.Store(string(method), http.Handler(handler))
	calls.local.Store(string(method), answer)
	return func() {
		calls.handlers.Delete(string(method))
		calls.local.Delete(string(method))
	}
}

// Call calls a method on one controller, which may be this one.
func Call[Request, Response any](ctx context.Context, r *Replica, to domain.MemberID, method Method[Request, Response], request Request) (Response, error) {
	calls := r.network.calls
	if answer, served := calls.local.Load(string(method)); served && to == r.config.Member {
		return answer.(func(context.Context, domain.MemberID, Request) (Response, error))(ctx, to, request)
	}
	client := connect.NewClient[Request, Response](calls.client, "https://"+string(to)+string(method),
		connect.WithCodec(jsonCodec{}), connect.WithAcceptCompression("gzip", nil, nil))
	response, err := client.CallUnary(ctx, connect.NewRequest(&request))
	if err != nil {
		return *new(Response), err
	}
	return *response.Msg, nil
}

// CallLeader calls a method on whichever controller leads, and again after a
// failure or an election, so the method must be safe to repeat.
func CallLeader[Request, Response any](ctx context.Context, r *Replica, method Method[Request, Response], request Request) (Response, error) {
	var response Response
	err := r.withLeader(ctx, func(ctx context.Context, leader domain.MemberID) (err error) {
		response, err = Call(ctx, r, leader, method, request)
		return err
	})
	return response, err
}

// calls carries methods over the peer port.
type calls struct {
	network  *network
	port     *port
	server   *http.Server
	client   *http.Client
	handlers sync.Map
	local    sync.Map
}

func newCalls(n *network) *calls {
	pings := &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 5 * time.Second, MaxConcurrentStreams: 4096}
	c := &calls{network: n, port: n.newPort()}
	c.client = &http.Client{Transport: &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, HTTP2: pings, MaxConnsPerHost: 2,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			member, _, _ := net.SplitHostPort(address)
			return n.dial(ctx, domain.MemberID(member), callProtocol)
		},
	}}
	c.server = &http.Server{
		Handler: c, HTTP2: pings, ReadHeaderTimeout: handshakeTimeout,
		BaseContext: func(net.Listener) context.Context { return n.ctx },
		ErrorLog:    slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug),
	}
	n.tasks.Go(func() { _ = c.server.Serve(c.port) })
	return c
}

func (c *calls) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	handler, served := c.handlers.Load(request.URL.Path)
	if !served {
		http.Error(w, "not served here just now", http.StatusServiceUnavailable)
		return
	}
	// The handshake admitted the caller, and retirement closes its connections.
	caller, _ := pki.IdentityOf(request.TLS.PeerCertificates[0])
	handler.(http.Handler).ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), callerKey{}, caller.Member)))
}

func (c *calls) close() {
	_ = c.port.Close()
	_ = c.server.Close()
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

package replica

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// The peer port carries two protocols, told apart in the TLS handshake.
const (
	raftProtocol = "muster-raft/1"
	callProtocol = "h2"
)

const handshakeTimeout = 5 * time.Second

// network is the peer port, and the connections to other members'.
type network struct {
	config     Config
	store      *store.Store
	generation uint64
	listener   net.Listener
	ctx        context.Context
	stop       context.CancelFunc
	tasks      sync.WaitGroup
	raftPort   *port
	callPort   *port

	mu sync.Mutex
	// open is every connection that has shaken hands, with the certificate at its other end.
	// None is added once ctx has ended.
	open map[*trackedConn]*x509.Certificate
}

func openNetwork(ctx context.Context, config Config, state *store.Store) (*network, error) {
	certificate, err := config.Certificate()
	if err != nil {
		return nil, err
	}
	self, err := pki.IdentityOf(certificate.Leaf)
	if err != nil {
		return nil, err
	}
	listener, err := listen.TCP(ctx, config.Address)
	if err != nil {
		return nil, errors.Annotate(err, "opening the raft port")
	}
	n := &network{
		config: config, store: state, generation: self.Generation,
		listener: listener, open: map[*trackedConn]*x509.Certificate{},
	}
	n.ctx, n.stop = context.WithCancel(ctx)
	n.raftPort, n.callPort = n.newPort(), n.newPort()
	n.tasks.Go(n.accept)
	n.tasks.Go(n.dropRefused)
	return n, nil
}

func (n *network) close() {
	n.stop()
	_ = n.listener.Close()
	_ = n.callPort.Close()
	n.hangUp()
	n.tasks.Wait()
}

// hangUp closes every connection. Once ctx has ended, there can be no new one.
func (n *network) hangUp() { n.closeWhere(func(*x509.Certificate) bool { return true }) }

// admit accepts a controller of this generation that is not known to be
// retired. A new replica knows no members, so it cannot require membership.
func (n *network) admit(certificate *x509.Certificate) (domain.MemberID, error) {
	peer, err := pki.IdentityOf(certificate)
	switch {
	case err != nil:
		return "", err
	case peer.Member == "":
		return "", errors.New("the certificate is not a controller's")
	case peer.Generation != n.generation:
		return "", errors.Errorf("member %s is of generation %d, and this one of %d", peer.Member, peer.Generation, n.generation)
	case n.retired(peer.Member):
		return "", errors.Errorf("member %s has been removed", peer.Member)
	}
	return peer.Member, n.store.View(n.ctx, func(r store.Reader) error { return r.CheckIssuer(certificate) })
}

func (n *network) retired(member domain.MemberID) bool {
	retired, err := store.Read(n.ctx, n.store, func(r store.Reader) (bool, error) { return r.Retired(member) })
	return retired || err != nil
}

// dropRefused closes the connections of members that are retired, and those made with a CA that is.
func (n *network) dropRefused() {
	watch := n.store.Watch(store.Controllers())
	defer watch.Close()
	for {
		select {
		case <-watch.Changed():
			n.closeWhere(func(certificate *x509.Certificate) bool {
				_, err := n.admit(certificate)
				return err != nil
			})
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *network) accept() {
	for {
		raw, err := n.listener.Accept()
		if err != nil {
			// A lack of descriptors is temporary.
			if loop.Pause(n.ctx, n.config.Clock, 100*time.Millisecond, nil) != nil {
				return
			}
			continue
		}
		n.tasks.Go(func() { n.acceptOne(raw) })
	}
}

func (n *network) acceptOne(raw net.Conn) {
	conn, err := n.handshake(n.ctx, raw, tls.Server, "", raftProtocol, callProtocol)
	if err != nil {
		n.config.Logger.Debug("refused a connection to the raft port", "from", raw.RemoteAddr(), "error", err)
		return
	}
	to := n.raftPort
	if conn.ConnectionState().NegotiatedProtocol == callProtocol {
		to = n.callPort
	}
	select {
	case to.arrivals <- conn:
	case <-n.ctx.Done():
		_ = conn.Close()
	}
}

// dialError means that nothing was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (n *network) dial(ctx context.Context, member domain.MemberID, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	address, err := n.resolve(ctx, member)
	if err != nil {
		return nil, dialError{err}
	}
	var dialer net.Dialer
	if own := n.config.Address.Addr(); own.Is4() == address.Addr().Is4() {
		// Replication stays in its space in both directions.
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(own, 0))
	}
	raw, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, dialError{err}
	}
	conn, err := n.handshake(ctx, raw, tls.Client, member, protocol)
	if err != nil {
		return nil, dialError{err}
	}
	return conn, nil
}

func (n *network) dialForCalls(ctx context.Context, member domain.MemberID) (net.Conn, error) {
	return n.dial(ctx, member, callProtocol)
}

func (n *network) resolve(ctx context.Context, member domain.MemberID) (netip.AddrPort, error) {
	controllers, err := store.Read(ctx, n.store, store.Reader.Controllers)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if machine, found := controllers.ByMember(member); found {
		if address, known := controllers.PeerAddress(machine); known {
			return address, nil
		}
	}
	if address, known := n.config.KnownAddresses()[member]; known {
		return address, nil
	}
	return netip.AddrPort{}, errors.Errorf("member %s has no known address", member)
}

// handshake authenticates a member, which must be the expected one unless that is "".
func (n *network) handshake(ctx context.Context, raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn,
	expected domain.MemberID, protocols ...string,
) (*tls.Conn, error) {
	roots, err := pki.Roots(n.config.CACert())
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	tracked := &trackedConn{Conn: raw, network: n}
	conn := side(tracked, &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true,
		RootCAs: roots, ServerName: api.ServerName,
		ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return n.config.Certificate() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return n.config.Certificate() },
		VerifyConnection: func(state tls.ConnectionState) error {
			member, err := n.admit(state.PeerCertificates[0])
			if err == nil && expected != "" && member != expected {
				err = errors.Errorf("member %s answered in place of %s", member, expected)
			}
			return err
		},
	})
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err = conn.HandshakeContext(ctx)
	if err == nil {
		n.mu.Lock()
		if err = n.ctx.Err(); err == nil {
			n.open[tracked] = conn.ConnectionState().PeerCertificates[0]
		}
		n.mu.Unlock()
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

func (n *network) closeWhere(match func(*x509.Certificate) bool) {
	n.mu.Lock()
	open := maps.Clone(n.open)
	n.mu.Unlock()
	for conn, certificate := range open {
		if match(certificate) {
			_ = conn.Close()
		}
	}
}

type trackedConn struct {
	net.Conn
	network *network
}

func (c *trackedConn) Close() error {
	// It stays listed until it is closed, so that hangUp cannot miss it.
	err := c.Conn.Close()
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.open, c)
	return err
}

// port is a listener for one protocol's connections. Its address is the
// member id, which is all that raft knows of addresses.
type port struct {
	network  *network
	arrivals chan net.Conn
	closed   <-chan struct{}
	shut     context.CancelFunc
}

func (n *network) newPort() *port {
	ctx, shut := context.WithCancel(context.Background())
	return &port{network: n, arrivals: make(chan net.Conn), closed: ctx.Done(), shut: shut}
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.arrivals:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error    { p.shut(); return nil }
func (p *port) Addr() net.Addr  { return p }
func (p *port) Network() string { return "muster" }
func (p *port) String() string  { return string(p.network.config.Member) }

func (p *port) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return p.network.dial(p.network.ctx, domain.MemberID(address), raftProtocol)
}

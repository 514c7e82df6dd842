// Package redirect tells an agent where its controllers have gone.
//
// Every agent listens on its own addresses, at [Port]. Both ends show a
// certificate of the cluster's CA, and the sender's must be a user's or a
// controller's. Even so the agent moves only once it has seen, at the new
// address, a controller of its own generation or a later one.
package redirect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	stderrors "errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// URLPath is where the API tells an agent the addresses to listen on.
const URLPath = "/redirect-addresses"

const (
	protocol        = "muster-redirect/1"
	dialTimeout     = 5 * time.Second
	exchangeTimeout = 30 * time.Second
	maxMessageSize  = 16 << 10
	parallelSends   = 64
)

// Port returns the port that agents listen on: the one after the controllers' two.
func Port(settings config.ControllerSettings) uint16 {
	port := settings.APIPort
	for port == settings.APIPort || port == settings.RaftPort || port < 1024 {
		port++
	}
	return port
}

// Endpoints returns where an agent with these addresses listens.
func Endpoints(cluster domain.Cluster, addresses []netip.Addr) []netip.AddrPort {
	port := Port(cluster.Settings())
	endpoints := make([]netip.AddrPort, len(addresses))
	for i, address := range addresses {
		endpoints[i] = netip.AddrPortFrom(address, port)
	}
	return endpoints
}

// ParseAddress reads a controller's address as an operator gives it. Its port
// defaults to that of the known addresses.
func ParseAddress(text string, known []string) (string, error) {
	if address, err := netip.ParseAddrPort(text); err == nil && address.Port() != 0 {
		return address.String(), nil
	}
	host, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	if err != nil {
		return "", errors.Errorf("%q is not an IP address, with or without a port", text)
	}
	port := config.ControllerOf(nil).APIPort
	for _, old := range known {
		if address, err := netip.ParseAddrPort(old); err == nil {
			port = address.Port()
		}
	}
	return netip.AddrPortFrom(host, port).String(), nil
}

type request struct {
	Addresses []string `json:"addresses"`
}

type reply struct {
	Refusal string `json:"refusal,omitempty"`
}

// Party is what the sender or the receiver of a redirect authenticates with.
type Party struct {
	CACert      string
	Certificate func() (*tls.Certificate, error)
}

// Target is an agent to be told.
type Target struct {
	Machine   domain.MachineKey
	Claim     plugins.Claim
	Endpoints []netip.AddrPort
}

// SendAll tells agents the controllers' addresses, and returns an error or nil for each.
func (p Party) SendAll(ctx context.Context, targets []Target, addresses []string) []error {
	failures := make([]error, len(targets))
	var sends errgroup.Group
	sends.SetLimit(parallelSends)
	for i, target := range targets {
		sends.Go(func() error {
			failures[i] = errors.New("it has no known address")
			for _, endpoint := range target.Endpoints {
				if failures[i] = p.send(ctx, endpoint, target.Claim, addresses); failures[i] == nil {
					break
				}
			}
			return nil
		})
	}
	_ = sends.Wait()
	return failures
}

func (p Party) send(ctx context.Context, endpoint netip.AddrPort, claim plugins.Claim, addresses []string) error {
	roots, err := pki.Roots(p.CACert)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.Certificate() },
		// A machine's certificate names no host, so VerifyConnection checks it instead.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return checkAgent(state.PeerCertificates[0], roots, claim) },
	}}
	conn, err := dialer.DialContext(ctx, "tcp", endpoint.String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(request{Addresses: addresses}); err != nil {
		return err
	}
	var answer reply
	if err := json.NewDecoder(io.LimitReader(conn, maxMessageSize)).Decode(&answer); err != nil {
		return err
	}
	if answer.Refusal != "" {
		return errors.New(answer.Refusal)
	}
	return nil
}

// checkAgent ignores expiry: a machine that was off for long is the likeliest to need a redirect.
func checkAgent(certificate *x509.Certificate, roots *x509.CertPool, claim plugins.Claim) error {
	_, err := certificate.Verify(x509.VerifyOptions{
		Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, CurrentTime: certificate.NotAfter,
	})
	if err != nil {
		return err
	}
	if agent, err := pki.IdentityOf(certificate); err != nil || agent.Claim != claim {
		return errors.New("another machine has its address")
	}
	return nil
}

// Receive serves one connection, and closes it. For a valid redirect, it
// calls follow with the generation that it has seen at the new address.
func (p Party) Receive(ctx context.Context, raw net.Conn, follow func(addresses []string, generation uint64) error) error {
	defer func() { _ = raw.Close() }()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	roots, err := pki.Roots(p.CACert)
	if err != nil {
		return err
	}
	conn := tls.Server(raw, &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.Certificate() },
	})
	var asked request
	if err := json.NewDecoder(io.LimitReader(conn, maxMessageSize)).Decode(&asked); err != nil {
		return err
	}
	sender, err := pki.IdentityOf(conn.ConnectionState().PeerCertificates[0])
	if err == nil && !sender.IsUser() && sender.Member == "" {
		err = errors.New("only a user or a controller may redirect an agent")
	}
	var verified string
	var generation uint64
	if err == nil {
		verified, generation, err = p.findController(ctx, asked.Addresses)
	}
	if err == nil {
		// The controller there names the others.
		err = follow([]string{verified}, generation)
	}
	var answer reply
	if err != nil {
		answer.Refusal = err.Error()
	}
	return stderrors.Join(err, json.NewEncoder(conn).Encode(answer))
}

func (p Party) findController(ctx context.Context, addresses []string) (address string, generation uint64, err error) {
	own, err := p.Certificate()
	if err != nil {
		return "", 0, err
	}
	self, err := pki.IdentityOf(own.Leaf)
	if err != nil {
		return "", 0, err
	}
	err = errors.New("the redirect names no address")
	for _, address := range addresses {
		if generation, err = GenerationAtLeast(ctx, p.CACert, address, self.Generation); err == nil {
			return address, generation, nil
		}
	}
	return "", 0, err
}

// GenerationAtLeast is GenerationAt, and refuses one older than least.
func GenerationAtLeast(ctx context.Context, caCert, address string, least uint64) (uint64, error) {
	generation, err := GenerationAt(ctx, caCert, address)
	if err == nil && generation < least {
		err = errors.Errorf("the controller at %s is of generation %d, which generation %d has superseded", address, generation, least)
	}
	return generation, err
}

// GenerationAt reads the generation in the certificate of the controller at an address.
func GenerationAt(ctx context.Context, caCert, address string) (uint64, error) {
	roots, err := pki.Roots(caCert)
	if err != nil {
		return 0, err
	}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: dialTimeout},
		Config:    &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: api.ServerName},
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, errors.Annotatef(err, "no controller of this cluster answers at %s", address)
	}
	defer func() { _ = conn.Close() }()
	controller, err := pki.IdentityOf(conn.(*tls.Conn).ConnectionState().PeerCertificates[0])
	return controller.Generation, err
}

package command

import (
	"context"
	"crypto/tls"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/pki"
)

// This file moves a client to a new CA, in the course of whatever command it is running.

const moveTimeout = 30 * time.Second

// credentials are what a Conn connects with.
type credentials struct {
	caCert, cert string
	pair         tls.Certificate
}

// authority is a Conn's part in a rotation of the CA.
type authority struct {
	current atomic.Pointer[credentials]

	mu sync.Mutex
	// seen is the last api.HeaderAuthority that was acted on.
	seen string
	// unconfirmed means that what was saved for it has yet to be confirmed.
	unconfirmed bool
}

func (c *Conn) caCert() string { return c.authority.current.Load().caCert }

// reload takes up the credentials that another command has saved, and returns the CAs to trust. It is called at each
// handshake: a command that only waits on a stream hears of no rotation until the old CA has gone, and its connection with it.
func (c *Conn) reload() string {
	before := c.authority.current.Load()
	// If the record is unusable, or has passed to another cluster or user, this command goes on as it began.
	stored, err := c.env.Store.Controller(c.Record.Name)
	if err == nil && stored.Key == c.Record.Key && (stored.CACert != before.caCert || stored.Cert != before.cert) {
		if pair, err := tls.X509KeyPair([]byte(stored.Cert), []byte(stored.Key)); err == nil {
			c.authority.current.CompareAndSwap(before, &credentials{caCert: stored.CACert, cert: stored.Cert, pair: pair})
		}
	}
	return c.caCert()
}

func (c *Conn) certificate() (*tls.Certificate, error) { return &c.authority.current.Load().pair, nil }

// followAuthority saves the cluster's CAs and a certificate of the newest, if the header is news.
func (c *Conn) followAuthority(ctx context.Context, header string) {
	c.authority.mu.Lock()
	defer c.authority.mu.Unlock()
	if header == c.authority.seen {
		return
	}
	c.authority.seen = header
	err := c.callAside(ctx, c.renew)
	if c.authority.unconfirmed = err == nil; err != nil && ctx.Err() == nil {
		c.env.Warnf("controller %q has a new CA, which this client could not move to; the next command tries again: %s", c.Record.Name, Message(err))
	}
}

// RenewCertificate saves and uses a new certificate, and the CAs that come with it. It returns the certificate.
func (c *Conn) RenewCertificate(ctx context.Context) (string, error) {
	err := c.renew(ctx, c.Client)
	return c.authority.current.Load().cert, err
}

func (c *Conn) renew(ctx context.Context, client *api.Client) error {
	response, err := Call(ctx, client.UserCertificates().RenewUserCertificate, &musterv1.RenewUserCertificateRequest{})
	if err != nil {
		return err
	}
	next := &credentials{caCert: c.caCert(), cert: response.GetCertificate()}
	if response.GetCaCertificates() != "" {
		next.caCert = response.GetCaCertificates()
	}
	if next.pair, err = tls.X509KeyPair([]byte(next.cert), []byte(c.Record.Key)); err != nil {
		return err
	}
	err = c.env.Store.Update(c.Record.Name, func(stored *clientstore.Controller) {
		// The name may have passed to another cluster or user meanwhile.
		if stored.Key == c.Record.Key {
			stored.CACert, stored.Cert = next.caCert, next.cert
		}
	})
	if err == nil {
		c.authority.current.Store(next)
	}
	return err
}

// CertificateExpiry returns when the certificate that the client now uses runs out.
func (c *Conn) CertificateExpiry() time.Time { return c.authority.current.Load().pair.Leaf.NotAfter }

// HasCertificateOf reports whether the client's certificate is from the CA with an id.
func (c *Conn) HasCertificateOf(id string) bool {
	return string(pki.IssuerOf(c.authority.current.Load().pair.Leaf)) == id
}

// ConfirmAuthority lets a rotation of the CA go on without waiting for this client, if it has moved.
// Close does so too. That is no sooner because the rotation's end cuts the calls that began before the move.
func (c *Conn) ConfirmAuthority(ctx context.Context) error {
	c.authority.mu.Lock()
	defer c.authority.mu.Unlock()
	if !c.authority.unconfirmed {
		return nil
	}
	current := c.authority.current.Load()
	saved, err := pki.Saved(current.caCert, current.cert)
	if err != nil {
		return err
	}
	err = c.callAside(ctx, func(ctx context.Context, client *api.Client) error {
		_, err := Call(ctx, client.Authority().ConfirmUser, &musterv1.ConfirmUserRequest{Saved: saved})
		return err
	})
	if err == nil {
		c.authority.unconfirmed = false
		c.Remember(func(stored *clientstore.Controller) { stored.Authority = c.authority.seen })
	}
	return err
}

// Close confirms any move to a new CA, and closes the connections that have no call in flight.
func (c *Conn) Close() {
	if err := c.ConfirmAuthority(context.Background()); err != nil {
		c.env.Verbosef("could not confirm the move to the new CA; the next command tries again: %s", Message(err))
	}
	c.Client.Close()
}

// callAside makes calls on a client of their own, whose replies do not lead back to followAuthority.
func (c *Conn) callAside(ctx context.Context, call func(context.Context, *api.Client) error) error {
	client, err := api.New(api.Config{Addresses: c.Addresses(), CurrentCACert: c.reload, Certificate: c.certificate, Logger: c.env.Logger()})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	return call(ctx, client)
}

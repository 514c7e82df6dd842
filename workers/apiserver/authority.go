package apiserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// This file decides which CAs' certificates are good, at each handshake and each call.

// verifyClient checks all but a certificate's expiry. Either the replica or agent.json may
// be the first to have a new CA, and the replica is the first to have lost an old one.
func verifyClient(ctx context.Context, c Config, certificate *x509.Certificate) error {
	return c.Replica.Store().View(ctx, func(r store.Reader) error {
		rotation, err := r.Rotation()
		if err != nil {
			return err
		}
		trusted := c.Agent.Get().CACert
		if rotation.HasRetired(pki.IssuerOf(certificate)) {
			return store.ErrRetiredCA
		} else if rotation.Phase != "" {
			secrets, err := r.Secrets()
			if err != nil {
				return err
			}
			trusted = secrets.Trusted() + trusted
		}
		roots, err := pki.Roots(trusted)
		if err != nil {
			return err
		}
		return pki.VerifyClientIgnoringExpiry(roots, certificate, c.Clock.Now())
	})
}

// admit authorises a call, and then judges its certificate's CA. By then the replica is as up to date as the route needs.
func (a *authorizer) admit(request *http.Request, to *route) (api.Caller, error) {
	who, err := a.authorize(request, to)
	if err != nil || who.Certificate == nil {
		return who, err
	}
	return who, a.store.View(request.Context(), func(r store.Reader) error {
		err := r.CheckIssuer(who.Certificate)
		if to.allowed == formerAgents && errors.Is(err, errors.Forbidden) {
			// Such a caller is told only to erase itself.
			if removed, _ := api.AgentRemoved(r, who.Identity); removed {
				return nil
			}
		}
		return err
	})
}

// connections are those that are open, so that a rotation can end the ones that it no longer allows.
type connections struct{ open sync.Map }

func (c *connections) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		c.open.Store(conn, nil)
	case http.StateClosed, http.StateHijacked:
		c.open.Delete(conn)
	}
}

// followRotations judges every connection again at each phase of a rotation, until the context ends.
func (c *connections) followRotations(ctx context.Context, state *store.Store) error {
	watch := state.Watch(store.Settings())
	defer watch.Close()
	var last domain.CARotation
	for {
		rotation, err := store.Read(ctx, state, store.Reader.Rotation)
		if err != nil {
			return err
		}
		if rotation.To != last.To || rotation.Phase != last.Phase {
			c.closeRefused(ctx, state)
		}
		last = rotation
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *connections) closeRefused(ctx context.Context, state *store.Store) {
	for key := range c.open.Range {
		conn := key.(*tls.Conn)
		shown := conn.ConnectionState().PeerCertificates
		if len(shown) > 0 && state.View(ctx, func(r store.Reader) error { return r.CheckIssuer(shown[0]) }) != nil {
			// Closing the TLS connection would wait on a peer that does not read.
			_ = conn.NetConn().Close()
		}
	}
}

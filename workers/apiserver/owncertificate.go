package apiserver

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// keepOwnCertificate reissues this controller's certificate from its own
// replica, when ordinary renewal is overdue. That needs no quorum, so
// controllers that were all off past their expiry can find each other again.
// It grants nothing new: the identity stays, and peers judge that as ever.
func keepOwnCertificate(ctx context.Context, c Config) error {
	watch := c.Replica.Store().Watch(store.Settings())
	defer watch.Close()
	for {
		current := c.Agent.Get().Certificate
		certificate, err := pki.ParseCertificate(current)
		if err != nil {
			return err
		}
		fresh, err := store.Read(ctx, c.Replica.Store(), func(r store.Reader) (string, error) { return reissue(r, certificate, c.Clock.Now()) })
		if err == nil && fresh != "" {
			err = c.Agent.Update(func(config *agentconfig.Config) {
				// A renewal meanwhile may have changed the identity.
				if config.Certificate == current {
					config.Certificate = fresh
				}
			})
			if err == nil {
				c.Logger.InfoContext(ctx, "reissued this controller's certificate")
				continue
			}
		}
		if err != nil && ctx.Err() == nil {
			c.Logger.WarnContext(ctx, "could not reissue this controller's certificate", "error", err)
		}
		if loop.Pause(ctx, c.Clock, min(pki.Lifetime(certificate)/8, time.Minute), watch.Changed()) != nil {
			return nil
		}
	}
}

// reissue returns a successor to a controller's certificate, or "" if it needs
// none or may have none.
func reissue(r store.Reader, certificate *x509.Certificate, now time.Time) (string, error) {
	secrets, err := r.Secrets()
	if err != nil || secrets.CAKey == "" {
		// A replica that is still empty must renew through another.
		return "", err
	}
	cluster, err := r.Cluster()
	if err != nil {
		return "", err
	}
	lifetime := cluster.Settings().CertificateLifetime
	overdue := certificate.NotAfter.Sub(now) < pki.Lifetime(certificate)/3
	if !overdue && !pki.Outlives(certificate, lifetime) {
		return "", nil
	}
	self, err := pki.IdentityOf(certificate)
	if err != nil || self.Member == "" {
		return "", err
	}
	if retired, err := r.Retired(self.Member); retired || err != nil {
		return "", err
	}
	// Only the controllers together may move it to another CA.
	for _, signer := range []domain.Secrets{secrets, secrets.Newest()} {
		if ca, err := pki.ParseCertificate(signer.CACert); err == nil && pki.IssuerOf(ca) == pki.IssuerOf(certificate) {
			return pki.IssueFor(signer, self, certificate.PublicKey, now, lifetime)
		}
	}
	return "", nil
}

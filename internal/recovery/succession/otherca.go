package succession

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/pki"
)

// This file finds the controllers on the other side of a rotation of the CA from a backup or
// a survivor. Neither side accepts the other's certificates, yet the cluster is alive.

var errNoLeader = errors.New("it has no leader")

// hasOtherCA reports whether a certificate names the cluster of some CAs, and is from none of them.
func hasOtherCA(shown *x509.Certificate, caCert string) bool {
	theirs, err := pki.IdentityOf(shown)
	if err != nil {
		return false
	}
	roots, err := pki.Roots(caCert)
	return err == nil && pki.IsAuthorityOf(theirs.Cluster, caCert) && pki.VerifyClientIgnoringExpiry(roots, shown, shown.NotAfter) != nil
}

// askHealth returns nil if the controller that has shown a certificate has a leader. Nothing
// vouches for the answer, but it can only stop a restore or a recovery.
func askHealth(ctx context.Context, address string, shown *x509.Certificate) error {
	roots := x509.NewCertPool()
	roots.AddCert(shown)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: api.ServerName, MinVersion: tls.VersionTLS13}}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+api.HealthPath, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return errNoLeader
	}
	return nil
}

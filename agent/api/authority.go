package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
)

// HeaderAuthority is in replies to users once the CA has been replaced, or is being. Its value changes
// whenever a client should call RenewUserCertificate, save all that it returns, and call ConfirmUser.
const HeaderAuthority = "Muster-Authority"

// Authority replaces the cluster's CA.
func (c *Client) Authority() musterv1connect.AuthorityServiceClient {
	return musterv1connect.NewAuthorityServiceClient(c.http, BaseURL, Options()...)
}

func parseRoots(caCerts string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(caCerts)) {
		return nil, errors.New("the CA certificate is not valid PEM")
	}
	return roots, nil
}

// followCAs has each handshake verify the controller against the CAs of that moment.
// The library's own check cannot, since a config's roots are fixed.
func followCAs(config *tls.Config, caCerts func() string) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		roots, err := parseRoots(caCerts())
		if err == nil {
			_, err = state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName})
		}
		return err
	}
}

// withAuthority passes on the HeaderAuthority of each reply that has one.
func withAuthority(next http.RoundTripper, onAuthority func(context.Context, string)) http.RoundTripper {
	if onAuthority == nil {
		return next
	}
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && response.Header.Get(HeaderAuthority) != "" {
			onAuthority(request.Context(), response.Header.Get(HeaderAuthority))
		}
		return response, err
	})
}

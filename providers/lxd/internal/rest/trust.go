package rest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Token is a one-time invitation to add a certificate to the trust store.
type Token struct {
	// Fingerprint is the SHA-256 of the server's certificate, in hexadecimal.
	Fingerprint string    `json:"fingerprint"`
	Secret      string    `json:"secret"`
	Client      string    `json:"client_name"`
	Expires     time.Time `json:"expires_at"`
	// Identity is set in the tokens of lxc auth identity create.
	Identity string `json:"type"`

	encoded string
}

// ParseToken reads a token, whatever white space a terminal or an editor put in it.
func ParseToken(text string) (Token, error) {
	token := Token{encoded: strings.Join(strings.Fields(text), "")}
	decoded, err := base64.StdEncoding.DecodeString(token.encoded)
	if err != nil || json.Unmarshal(decoded, &token) != nil || token.Fingerprint == "" || token.Secret == "" {
		return Token{}, errors.New("it is not a token, or not a whole one")
	}
	if token.Client == "" {
		return Token{}, errors.New("it is for joining a server to the cluster, not for a client")
	}
	return token, nil
}

// trustRequest asks a server to trust the certificate of the connection.
type trustRequest struct {
	Type     string `json:"type,omitempty"`
	Password string `json:"password,omitempty"`
	Token    string `json:"trust_token,omitempty"`
}

// RedeemToken has the server trust the client's certificate.
func (c *Client) RedeemToken(ctx context.Context, token Token) error {
	// Until 5.21.2, LXD reads a token from the password. Incus and LXD 6 read only trust_token.
	resource, request := Path("", "certificates"), trustRequest{Type: "client", Password: token.encoded, Token: token.encoded}
	if token.Identity != "" {
		resource, request = Path("", "auth", "identities", "tls"), trustRequest{Token: token.encoded}
	}
	_, err := c.Change(ctx, http.MethodPost, resource, request)
	return err
}

// RedeemPassword has the server trust the client's certificate.
func (c *Client) RedeemPassword(ctx context.Context, password string) error {
	_, err := c.Change(ctx, http.MethodPost, Path("", "certificates"), trustRequest{Type: "client", Password: password})
	return err
}

// ServerCertificate returns the certificate that the cloud's endpoint shows, and
// sends nothing. It checks it as NewRemote would if the credential has a
// server-cert or the cloud has CA certificates. Otherwise the caller must.
func ServerCertificate(ctx context.Context, cloud plugins.Cloud) (*x509.Certificate, error) {
	address, err := hostAndPort(cloud.Endpoint)
	if err != nil {
		return nil, err
	}
	config, err := tlsConfig(cloud)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = config.InsecureSkipVerify || config.RootCAs == nil
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach LXD at %s: %w", address, err)
	}
	defer func() { _ = conn.Close() }()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

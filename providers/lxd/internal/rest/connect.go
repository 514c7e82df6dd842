package rest

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// The credential for HTTPS.
const (
	AuthCertificate = "certificate"
	ServerCert      = "server-cert"
	ClientCert      = "client-cert"
	ClientKey       = "client-key"
)

// DefaultPort is where LXD serves HTTPS unless told otherwise.
const DefaultPort = "8443"

const (
	connectTimeout = 15 * time.Second
	idleTimeout    = 20 * time.Second
)

// NewRemote returns a client for the cloud's HTTPS endpoint. It does not connect yet.
func NewRemote(cloud plugins.Cloud) (*Client, error) {
	address, err := hostAndPort(cloud.Endpoint)
	if err != nil {
		return nil, err
	}
	config, err := tlsConfig(cloud)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: idleTimeout,
	}
	return &Client{http: &http.Client{Transport: transport}, base: "https://" + address, Product: LXD}, nil
}

func hostAndPort(endpoint string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" {
		return "", plugins.Errorf(plugins.Invalid, "the LXD endpoint must have the form https://host:port or unix:///path/to/socket")
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), DefaultPort)), nil
}

func tlsConfig(cloud plugins.Cloud) (*tls.Config, error) {
	if cloud.Credential.AuthType != AuthCertificate {
		return nil, plugins.Errorf(plugins.Invalid, "LXD over HTTPS needs a credential of auth-type %s", AuthCertificate)
	}
	attributes := cloud.Credential.Attributes
	pair, err := tls.X509KeyPair([]byte(attributes[ClientCert]), []byte(attributes[ClientKey]))
	if err != nil {
		return nil, plugins.Errorf(plugins.Invalid, "%s and %s are not a PEM certificate and its key", ClientCert, ClientKey)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, InsecureSkipVerify: cloud.SkipTLSVerify}
	if attributes[ServerCert] != "" {
		pinned, _ := pem.Decode([]byte(attributes[ServerCert]))
		if pinned == nil {
			return nil, plugins.Errorf(plugins.Invalid, "%s is not a PEM certificate", ServerCert)
		}
		// LXD's own certificate does not name its addresses, so it is pinned.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, pinned.Bytes) {
				return plugins.Errorf(plugins.Invalid, "the server's certificate is not the credential's %s", ServerCert)
			}
			return nil
		}
	}
	if len(cloud.CACertificates) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.Join(cloud.CACertificates, "\n"))) {
			return nil, plugins.Errorf(plugins.Invalid, "the cloud's CA certificates are not PEM")
		}
	}
	return config, nil
}

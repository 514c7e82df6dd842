package rest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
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

// New returns a client for the cloud's endpoint, or for the local socket if it
// has none. It does not connect yet.
func New(cloud plugins.Cloud) (*Client, error) {
	dialer := &net.Dialer{Timeout: connectTimeout}
	transport := &http.Transport{DialContext: dialer.DialContext, TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: idleTimeout}
	client := &Client{http: &http.Client{Transport: transport}}
	var err error
	if cloud.Endpoint != "" {
		if client.base, err = baseURL(cloud.Endpoint); err != nil {
			return nil, err
		}
		transport.TLSClientConfig, err = tlsConfig(cloud)
		return client, err
	}
	socket, err := findSocket()
	if err != nil {
		return nil, err
	}
	client.base = "http://lxd"
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, "unix", socket)
		if errors.Is(err, fs.ErrPermission) {
			return nil, plugins.Errorf(plugins.Unauthorised, "no permission to use %s: join the lxd group", socket)
		}
		return conn, err
	}
	return client, nil
}

func findSocket() (string, error) {
	dirs := []string{"/var/snap/lxd/common/lxd", "/var/lib/lxd"}
	if dir := os.Getenv("LXD_DIR"); dir != "" {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		socket := filepath.Join(dir, "unix.socket")
		if _, err := os.Stat(socket); !errors.Is(err, fs.ErrNotExist) {
			return socket, nil
		}
	}
	return "", plugins.Errorf(plugins.Invalid, "LXD is not installed or not running on this host: no unix.socket in %s", strings.Join(dirs, " or "))
}

func baseURL(endpoint string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" {
		return "", plugins.Errorf(plugins.Invalid, "the LXD endpoint must have the form https://host:port")
	}
	if parsed.Port() == "" {
		return "https://" + net.JoinHostPort(parsed.Hostname(), DefaultPort), nil
	}
	return "https://" + parsed.Host, nil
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

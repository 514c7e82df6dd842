package lxd

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	keyListen = "core.https_address"
	// keyOwnListen repeats keyListen if it was muster that set it.
	keyOwnListen = "user.muster.https_address"
	// trustPrefix and a cluster's id name its certificates in the trust store.
	trustPrefix = "muster-cluster-"
)

// Delegate lets controllers, which are instances and cannot reach the local
// socket, use LXD over HTTPS with a certificate of their own.
func (p *provider) Delegate(ctx context.Context, cluster plugins.ClusterID) (plugins.Cloud, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Cloud{}, err
	}
	if !isLocal(s.cloud) {
		return s.cloud, nil
	}
	server, err := s.server(ctx)
	if err != nil {
		return plugins.Cloud{}, err
	}
	cloud, name := s.cloud, trustPrefix+string(cluster)
	var certificate []byte
	if cloud.Credential, certificate, err = newCredential(name, server.Environment.Certificate); err != nil {
		return plugins.Cloud{}, err
	}
	// Trust comes first: it tells another cluster's Revoke to leave the listener.
	entry := rest.Certificate{Name: name, Type: "client", Certificate: base64.StdEncoding.EncodeToString(certificate)}
	if _, err := s.api.Change(ctx, http.MethodPost, rest.Path("", "certificates"), entry); err != nil {
		return plugins.Cloud{}, fmt.Errorf("trusting the controllers' certificate: %w", err)
	}
	if server, err = s.server(ctx); err != nil {
		return plugins.Cloud{}, err
	}
	bridge, err := s.bridgeAddress(ctx)
	if err != nil {
		return plugins.Cloud{}, err
	}
	address, err := reachableAddress(server.Setting(keyListen), bridge)
	if err != nil {
		return plugins.Cloud{}, err
	}
	if server.Setting(keyListen) == "" {
		if err := s.listen(ctx, address); err != nil {
			return plugins.Cloud{}, err
		}
	}
	cloud.Endpoint = "https://" + address
	return cloud, nil
}

// Revoke distrusts the cluster's certificates. After the last cluster's, it
// closes the listener if Delegate opened it.
func (p *provider) Revoke(ctx context.Context, cluster plugins.ClusterID) error {
	s, err := p.site()
	if err != nil || !isLocal(s.cloud) {
		return err
	}
	trusted, err := s.delegations(ctx)
	if err != nil {
		return err
	}
	shared := false
	for _, entry := range trusted {
		if entry.Name != trustPrefix+string(cluster) {
			shared = true
			continue
		}
		_, err := s.api.Change(ctx, http.MethodDelete, rest.Path("", "certificates", entry.Fingerprint), nil)
		if err != nil && !rest.HasStatus(err, http.StatusNotFound) {
			return fmt.Errorf("distrusting the controllers' certificate: %w", err)
		}
	}
	server, err := s.server(ctx)
	address := server.Setting(keyListen)
	if err != nil || shared || address == "" || address != server.Setting(keyOwnListen) {
		return err
	}
	if err := s.listen(ctx, ""); err != nil {
		return err
	}
	// A cluster that arrived meanwhile saw the listener open, and relies on it.
	if trusted, err = s.delegations(ctx); err != nil || len(trusted) == 0 {
		return err
	}
	return s.listen(ctx, address)
}

func (s *site) delegations(ctx context.Context) ([]rest.Certificate, error) {
	trusted, err := rest.Get[[]rest.Certificate](ctx, s.api, rest.Path("", "certificates").Expanded())
	return slices.DeleteFunc(trusted, func(entry rest.Certificate) bool { return !strings.HasPrefix(entry.Name, trustPrefix) }), err
}

func (s *site) listen(ctx context.Context, address string) error {
	update := rest.Update{Config: rest.Config{keyListen: address, keyOwnListen: address}}
	if _, err := s.api.Change(ctx, http.MethodPatch, rest.Path(""), update); err != nil {
		return fmt.Errorf("setting %s to %q: %w", keyListen, address, err)
	}
	return nil
}

// bridgeAddress is the host's address on the default profile's network, or
// failing that on any other. It is zero if there is none.
func (s *site) bridgeAddress(ctx context.Context) (netip.Addr, error) {
	profile, err := rest.Get[rest.Profile](ctx, s.api, rest.Path("", "profiles", "default"))
	if err != nil {
		return netip.Addr{}, err
	}
	networks, err := s.networks(ctx, defaultProject)
	if err != nil {
		return netip.Addr{}, err
	}
	var preferred []network
	for _, name := range nicNames(profile.Devices) {
		n, _ := networkNamed(networks, attachedTo(profile.Devices[name]))
		preferred = append(preferred, n)
	}
	for _, n := range slices.Concat(preferred, networks) {
		if len(n.addresses) > 0 {
			return n.addresses[0].Addr(), nil
		}
	}
	return netip.Addr{}, nil
}

// reachableAddress is where instances find an LXD with the given
// core.https_address, or where it should listen if it has none.
func reachableAddress(listen string, bridge netip.Addr) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		host, port = strings.Trim(listen, "[]"), rest.DefaultPort
	}
	ip, _ := netip.ParseAddr(host)
	switch {
	case ip.IsLoopback() || host == "localhost":
		return "", plugins.Errorf(plugins.Invalid, "LXD listens only on %s, which controllers cannot reach: unset or change %s", listen, keyListen)
	case host != "" && !ip.IsUnspecified():
		return net.JoinHostPort(host, port), nil
	case !bridge.IsValid():
		return "", plugins.Errorf(plugins.Invalid, "LXD has no bridge with an address for controllers to reach it on: run lxd init or incus admin init, or set %s", keyListen)
	}
	return net.JoinHostPort(bridge.String(), port), nil
}

// newCredential makes a self-signed client certificate, which it also returns as DER.
func newCredential(name, serverCert string) (credential plugins.Credential, certificate []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	if err != nil {
		return credential, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(30, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return credential, nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	return plugins.Credential{AuthType: rest.AuthCertificate, Attributes: map[string]string{
		rest.ServerCert: serverCert,
		rest.ClientCert: certificatePEM(certificate),
		rest.ClientKey:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}}, certificate, err
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// Package pki makes and reads a cluster's keys, certificates and join tokens.
package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/url"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	year            = 365 * 24 * time.Hour
	caLifetime      = 30 * year
	userLifetime    = 10 * year
	machineLifetime = year
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 24 * time.Hour
)

// NewSecrets makes the keys of a new cluster.
func NewSecrets(cluster plugins.ClusterID, now time.Time) (domain.Secrets, error) {
	ca, err := newAuthority(cluster, "", now)
	if err != nil {
		return domain.Secrets{}, err
	}
	_, sshKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return domain.Secrets{}, err
	}
	sshBlock, err := ssh.MarshalPrivateKey(sshKey, "")
	if err != nil {
		return domain.Secrets{}, err
	}
	return domain.Secrets{CACert: ca.Cert, CAKey: ca.Key, TokenKey: ca.TokenKey, SSHKey: string(pem.EncodeToMemory(sshBlock))}, nil
}

// Issue is IssueFor with the usual lifetime of a user's or a machine's certificate.
func Issue(secrets domain.Secrets, id Identity, key crypto.PublicKey, now time.Time) (string, error) {
	if id.IsUser() {
		return IssueFor(secrets, id, key, now, userLifetime)
	}
	return IssueFor(secrets, id, key, now, machineLifetime)
}

// IssueFor returns a certificate, in PEM, that binds a key to an identity. Only
// a controller's is good for serving.
func IssueFor(secrets domain.Secrets, id Identity, key crypto.PublicKey, now time.Time, lifetime time.Duration) (string, error) {
	caCert, err := ParseCertificate(secrets.CACert)
	if err != nil {
		return "", errors.Annotate(err, "reading the CA")
	}
	caKey, err := ParseKey(secrets.CAKey)
	if err != nil {
		return "", errors.Annotate(err, "reading the CA")
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: id.commonName()},
		URIs:        []*url.URL{id.uri()},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if id.Member != "" {
		template.DNSNames = []string{api.ServerName}
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, caCert, key, caKey)
	if err != nil {
		return "", err
	}
	return encodePEM("CERTIFICATE", der), nil
}

package pki

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"strings"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const authorityNamePrefix = "CA of "

// NewAuthority makes the CA and the token key that are to replace a cluster's present ones.
func NewAuthority(cluster plugins.ClusterID, now time.Time) (domain.Authority, error) {
	return newAuthority(cluster, domain.AuthorityID(rand.Text()[:12]), now)
}

func newAuthority(cluster plugins.ClusterID, id domain.AuthorityID, now time.Time) (domain.Authority, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return domain.Authority{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"muster"}, CommonName: authorityNamePrefix + string(cluster), SerialNumber: string(id)},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return domain.Authority{}, err
	}
	tokenKey := make([]byte, 32)
	_, _ = rand.Read(tokenKey)
	return domain.Authority{ID: id, Cert: encodePEM("CERTIFICATE", der), Key: keyPEM, TokenKey: tokenKey}, nil
}

// IssuerOf returns the CA that a certificate names as its issuer. Verifying a certificate proves that
// name, which is not so of its key identifier: whoever has the old CA's key can put the new one's there.
func IssuerOf(certificate *x509.Certificate) domain.AuthorityID {
	return domain.AuthorityID(certificate.Issuer.SerialNumber)
}

// Saved describes the CAs that someone trusts and their own certificate, both in PEM.
func Saved(caCerts, own string) (*musterv1.SavedAuthority, error) {
	newest, err := ParseCertificate(caCerts)
	if err != nil {
		return nil, err
	}
	certificate, err := ParseCertificate(own)
	if err != nil {
		return nil, err
	}
	return &musterv1.SavedAuthority{Trusts: string(IssuerOf(newest)), Issuer: string(IssuerOf(certificate))}, nil
}

// IsAuthorityOf reports whether the first certificate in some PEM names itself as a CA of a cluster.
func IsAuthorityOf(cluster plugins.ClusterID, caCert string) bool {
	certificate, err := ParseCertificate(caCert)
	return err == nil && certificate.Subject.CommonName == authorityNamePrefix+string(cluster)
}

// RejoinToken returns the token with which a machine that has started gets a certificate
// of the newest CA. It is good only together with the machine's own key.
func RejoinToken(secrets domain.Secrets, claim plugins.Claim) string {
	mac := hmac.New(sha256.New, secrets.Newest().TokenKey)
	mac.Write([]byte("rejoin " + claim))
	return string(claim) + "." + hex.EncodeToString(mac.Sum(nil)[:16])
}

// RejoinerOf is ClaimOf for a RejoinToken.
func RejoinerOf(secrets domain.Secrets, token string) (plugins.Claim, bool) {
	claim, _, _ := strings.Cut(token, ".")
	return plugins.Claim(claim), hmac.Equal([]byte(token), []byte(RejoinToken(secrets, plugins.Claim(claim))))
}

// IsTokenFor reports whether a token names a claim. It does not check the token.
func IsTokenFor(claim plugins.Claim, token string) bool {
	return strings.HasPrefix(token, string(claim)+".")
}

package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// NewKey makes a private key, and returns it also in PEM.
func NewKey() (crypto.Signer, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, "", err
	}
	return key, encodePEM("PRIVATE KEY", der), nil
}

// ParseKey reads a private key from PEM.
func ParseKey(text string) (crypto.Signer, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("the private key is not PEM")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("the private key cannot sign")
	}
	return signer, nil
}

// ParseCertificate reads a certificate from PEM.
func ParseCertificate(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("the certificate is not PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}

// Roots returns a pool that holds just a cluster's CA, or during a rotation both.
func Roots(caCerts string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(caCerts)) {
		return nil, errors.New("the CA's certificate is not valid PEM")
	}
	return roots, nil
}

// NewRequest returns a certificate request, in DER, that proves possession of a key.
func NewRequest(key crypto.Signer) ([]byte, error) {
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// RequestedKey checks a certificate request and returns its public key, with the key's digest.
// Nothing else in a request is trusted.
func RequestedKey(der []byte) (key crypto.PublicKey, digest domain.Digest, err error) {
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err == nil {
		digest, err = KeyDigest(request.PublicKey)
	}
	if err != nil {
		return nil, "", domain.NotValidf("bad certificate request: %v", err)
	}
	return request.PublicKey, digest, nil
}

// KeyDigest identifies a public key.
func KeyDigest(key crypto.PublicKey) (domain.Digest, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(der)
	return domain.Digest(hex.EncodeToString(sum[:])), nil
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

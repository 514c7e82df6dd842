package pki

import (
	"crypto/x509"
	"time"
)

// Lifetime returns how long a certificate was issued for.
func Lifetime(certificate *x509.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore) - backdate
}

// RenewAt returns when a certificate should be replaced: halfway through its life.
func RenewAt(certificate *x509.Certificate) time.Time {
	return certificate.NotAfter.Add(-Lifetime(certificate) / 2)
}

// Outlives reports whether a certificate was issued for longer than a lifetime.
// Zero sets no bound.
func Outlives(certificate *x509.Certificate, lifetime time.Duration) bool {
	// A certificate's times are in whole seconds.
	return lifetime > 0 && Lifetime(certificate) > lifetime+time.Second
}

// VerifyClientIgnoringExpiry checks that the CA issued a client's certificate.
// The caller must decide what an expired one is still good for.
func VerifyClientIgnoringExpiry(roots *x509.CertPool, certificate *x509.Certificate, now time.Time) error {
	if now.After(certificate.NotAfter) {
		now = certificate.NotAfter
	}
	_, err := certificate.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

package pki

import (
	"crypto/x509"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestValidity(t *testing.T) {
	issued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ours, theirs := must(NewSecrets("ours", issued)), must(NewSecrets("ours", issued))
	key := must(ParseKey(theirs.CAKey)).Public()
	certificate := must(ParseCertificate(must(IssueFor(ours, Identity{Cluster: "ours", Claim: "claim"}, key, issued, 10*time.Hour))))

	if due := RenewAt(certificate); !due.Equal(issued.Add(5 * time.Hour)) {
		t.Errorf("it is due at %v", due)
	}
	if Outlives(certificate, 10*time.Hour) || Outlives(certificate, 0) || !Outlives(certificate, 9*time.Hour) {
		t.Errorf("its lifetime, %v, is misjudged", Lifetime(certificate))
	}
	for name, test := range map[string]struct {
		roots *x509.CertPool
		clock time.Duration
		good  bool
	}{
		"an hour behind":        {must(Roots(ours.CACert)), -time.Hour, true},
		"two days behind":       {must(Roots(ours.CACert)), -48 * time.Hour, false},
		"expired":               {must(Roots(ours.CACert)), year, true},
		"another CA's":          {must(Roots(theirs.CACert)), 0, false},
		"another CA's, expired": {must(Roots(theirs.CACert)), year, false},
	} {
		if err := VerifyClientIgnoringExpiry(test.roots, certificate, issued.Add(test.clock)); (err == nil) != test.good {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

package enrol

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

func TestAuthoritiesAndRevocationsInKnownHosts(t *testing.T) {
	signer := func() ssh.Signer { return must(ssh.NewSignerFromKey(newKey())) }
	own, authority, stranger := signer(), signer(), signer()
	certificate := func(by ssh.Signer, principal string, validBefore uint64) ssh.Signer {
		signed := &ssh.Certificate{Key: own.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{principal}, ValidBefore: validBefore}
		if err := signed.SignCert(rand.Reader, by); err != nil {
			t.Fatal(err)
		}
		return must(ssh.NewCertSigner(signed, own))
	}
	good := certificate(authority, "127.0.0.1", ssh.CertTimeInfinity)
	const anyHost = "# the site's\r\n@cert-authority * AUTHORITY\r\n"
	for name, test := range map[string]struct {
		certificate ssh.Signer
		file, want  string
	}{
		"a certified host":             {good, anyHost, "known"},
		"certified under an alias":     {certificate(authority, "db1.maas", ssh.CertTimeInfinity), "@cert-authority *.maas AUTHORITY", "known"},
		"certified despite an old key": {good, anyHost + "HOST STRANGER", "known"},
		"no certificate":               {nil, anyHost, "unknown"},
		"no certificate, but its key":  {nil, anyHost + "HOST OWN", "known"},
		"no certificate, and a change": {nil, anyHost + "HOST STRANGER", "known_hosts:3; if the host was reinstalled"},
		"an expired certificate":       {certificate(authority, "127.0.0.1", 1), anyHost, "unknown"},
		"another host's certificate":   {certificate(authority, "web", ssh.CertTimeInfinity), anyHost, "unknown"},
		"another authority":            {certificate(stranger, "127.0.0.1", ssh.CertTimeInfinity), anyHost, "unknown"},
		"an authority for other hosts": {good, "@cert-authority *.example AUTHORITY", "unknown"},
		"a key for another port":       {nil, "127.0.0.1 STRANGER", "unknown"},
		"a revoked key":                {nil, "HOST OWN\n@revoked * OWN", "is marked @revoked at"},
		"a revoked, certified key":     {good, anyHost + "@revoked * OWN", "is marked @revoked at"},
		"a revoked authority":          {good, anyHost + "HOST OWN\n@revoked * AUTHORITY", "the certificate authority of 127.0.0.1"},
		"another key revoked":          {nil, "@revoked * STRANGER", "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			config := &ssh.ServerConfig{NoClientAuth: true}
			config.AddHostKey(own)
			if test.certificate != nil {
				config.AddHostKey(test.certificate)
			}
			target := must(manualcloud.ParseTarget("ops@" + serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { _, _, _, _ = ssh.NewServerConn(conn, config) })))
			text := func(s ssh.Signer) string { return manualcloud.KeyText(s.PublicKey()) }
			content := strings.NewReplacer("HOST", "[127.0.0.1]:"+target.Port, "OWN", text(own), "AUTHORITY", text(authority), "STRANGER", text(stranger)).Replace(test.file)
			path := filepath.Join(t.TempDir(), "known_hosts")
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}

			host, known, err := Meet(t.Context(), Access{KnownHosts: []string{path + ".absent", path}}, target, "db1.maas")
			switch {
			case test.want != "known" && test.want != "unknown":
				if err == nil || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v; want %q", err, test.want)
				}
			case err != nil:
				t.Error(err)
			case known != (test.want == "known") || host.Key != text(own):
				t.Errorf("known is %t, with the key %s; want %s, with the host's plain key", known, host.Key, test.want)
			}
		})
	}
}

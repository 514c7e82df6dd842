//go:build bench

package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// etcd is three members on loopback, with their data where muster's is.
type etcd struct {
	members []*etcdMember
	tls     *tls.Config
}

type etcdMember struct {
	endpoint string
	args     []string
	process  *exec.Cmd
}

type transportSecurity bool

const (
	// mutualTLS is what muster always has, for clients and between members.
	mutualTLS transportSecurity = true
	plainText transportSecurity = false
)

// newEtcd starts a cluster, which stop ends. It is on its defaults but for flags.
func newEtcd(b *testing.B, security transportSecurity, flags ...string) *etcd {
	version, err := exec.CommandContext(b.Context(), "etcd", "--version").Output()
	if err != nil {
		b.Fatalf("the benchmarks need etcd (Debian's etcd-server): %v", err)
	}
	note("%s, mutual TLS %t %s", strings.Split(string(version), "\n")[0], security, strings.Join(flags, " "))
	e, dir, scheme := &etcd{}, b.TempDir(), "http://"
	if security == mutualTLS {
		scheme = "https://"
		certificate, key := e.certify(b, dir)
		for _, side := range []string{"--", "--peer-"} {
			flags = append(flags, side+"cert-file", certificate, side+"key-file", key, side+"trusted-ca-file", certificate, side+"client-cert-auth")
		}
	}
	addresses := freeAddresses(b, 6)
	var peers []string
	for i := range 3 {
		peers = append(peers, fmt.Sprintf("m%d=%s%s", i, scheme, addresses[3+i]))
	}
	b.Cleanup(e.stop)
	for i := range 3 {
		name, client, peer := fmt.Sprintf("m%d", i), scheme+addresses[i], scheme+addresses[3+i]
		member := &etcdMember{endpoint: client, args: append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}, flags...)}
		e.members = append(e.members, member)
		member.start(b)
	}
	e.leader(b)
	return e
}

// certify makes one certificate that serves as the CA and for every party.
func (e *etcd) certify(b *testing.B, dir string) (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(b, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "bench"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(b, err)
	encodedKey, err := x509.MarshalECPrivateKey(key)
	must(b, err)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	certificateFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(b, errors.Join(
		os.WriteFile(certificateFile, certificatePEM, 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey}), 0o600),
	))
	e.tls = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	e.tls.RootCAs.AppendCertsFromPEM(certificatePEM)
	return certificateFile, keyFile
}

func freeAddresses(b *testing.B, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(b, err)
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (m *etcdMember) start(b *testing.B) {
	m.process = exec.Command("etcd", m.args...)
	// Like a local agent it has a session, and so a share of the CPU, of its own.
	m.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	must(b, m.process.Start())
}

func (m *etcdMember) stop() {
	if m.process != nil && m.process.Process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
	}
	m.process = nil
}

func (e *etcd) stop() {
	for _, member := range e.members {
		member.stop()
	}
}

// dial returns a client of some members, which the caller closes.
func (e *etcd) dial(b *testing.B, members ...*etcdMember) *clientv3.Client {
	config := clientv3.Config{TLS: e.tls, Logger: zap.NewNop()}
	for _, member := range members {
		config.Endpoints = append(config.Endpoints, member.endpoint)
	}
	client, err := clientv3.New(config)
	must(b, err)
	return client
}

// leader waits until every member has caught up with the same leader.
func (e *etcd) leader(b *testing.B) (leader *etcdMember) {
	harness.Eventually(b, "etcd to have a leader", func() error {
		leaders := map[uint64]bool{}
		for _, member := range e.members {
			status, err := e.status(b, member)
			if err != nil {
				return err
			}
			if leaders[status.Leader] = true; status.Leader == status.Header.MemberId {
				leader = member
			}
		}
		if len(leaders) != 1 || leader == nil {
			return errors.New("the members do not agree")
		}
		return nil
	})
	return leader
}

func (e *etcd) status(b *testing.B, member *etcdMember) (*clientv3.StatusResponse, error) {
	client := e.dial(b, member)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(b.Context(), 500*time.Millisecond)
	defer cancel()
	// A linearizable read shows that the member has caught up.
	if _, err := client.Get(ctx, "ready"); err != nil {
		return nil, err
	}
	return client.Status(ctx, member.endpoint)
}

type etcdClients []*clientv3.Client

func (c etcdClients) close() {
	for _, client := range c {
		_ = client.Close()
	}
}

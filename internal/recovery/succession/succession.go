// Package succession has the checks that a recovery and a restore both make before they
// start a new generation: whether the old controllers still run, and which generation
// and machine numbers have been used.
package succession

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	stderrors "errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

const (
	dialTimeout = 5 * time.Second
	// handshakeTimeout is longer than the API's client waits for one.
	handshakeTimeout = 15 * time.Second
	// callTimeout outlasts an election.
	callTimeout    = 45 * time.Second
	parallelProbes = 128
	// numberMargin allows for machines that came and went after a backup.
	numberMargin = 100
)

var errSilent = errors.New("it accepts connections, but does not answer")

// Latest returns the newest generation that the state or any mark shows.
func Latest(cluster domain.Cluster, listed []plugins.Instance) uint64 {
	latest := cluster.Generation
	for _, instance := range listed {
		latest = max(latest, instance.Mark.Generation)
	}
	return latest
}

// Skip returns how far machine numbers must move for none to be used twice.
func Skip(next map[domain.ModelUUID]int, listed []plugins.Instance) int {
	return Overrun(next, listed) + numberMargin
}

// RecoverySkip is Skip for a survivor, whose log is recent. Only if the cloud
// lists nothing must it guess which numbers the machines that it missed have.
func RecoverySkip(next map[domain.ModelUUID]int, listed []plugins.Instance) int {
	if len(listed) == 0 {
		return numberMargin
	}
	return Overrun(next, listed)
}

// Overrun returns how far the marks' machine numbers run past those on record.
func Overrun(next map[domain.ModelUUID]int, listed []plugins.Instance) int {
	seen := 0
	for _, instance := range listed {
		host, _, _ := strings.Cut(instance.Mark.Machine, "/")
		if number, err := strconv.Atoi(host); err == nil {
			seen = max(seen, number+1-next[domain.ModelUUID(instance.Mark.Model)])
		}
	}
	return seen
}

// Haunts returns where controllers may be: the known addresses, and those of
// the controller model's instances, any of which may have become one since.
func Haunts(cluster domain.Cluster, known []string, listed []plugins.Instance) []string {
	addresses := slices.Clone(known)
	for _, instance := range listed {
		if instance.Mark.Model == string(cluster.ControllerModel) {
			addresses = append(addresses, cluster.WithAPIPort(domain.Addresses(instance, ""))...)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// Admin is a new certificate for the admin user.
type Admin struct {
	Credential domain.CredentialID
	// Cert and Key are in PEM.
	Cert, Key string
	KeyDigest domain.Digest
	TLS       *tls.Certificate
}

// NewAdmin issues a certificate of the newest CA, which no cluster honours until it records the credential.
func NewAdmin(cluster plugins.ClusterID, secrets domain.Secrets, now time.Time) (admin Admin, err error) {
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return admin, err
	}
	admin.Credential, admin.Key = domain.NewCredentialID(), keyPEM
	if admin.KeyDigest, err = pki.KeyDigest(key.Public()); err != nil {
		return admin, err
	}
	admin.Cert, err = pki.Issue(secrets.Newest(), pki.Identity{Cluster: cluster, User: domain.AdminUser, Credential: admin.Credential}, key.Public(), now)
	if err != nil {
		return admin, err
	}
	loaded, err := LoadAdmin(admin.Cert, admin.Key)
	admin.TLS = loaded.TLS
	return admin, err
}

// LoadAdmin returns a certificate that was issued earlier, without its Credential and KeyDigest.
func LoadAdmin(cert, key string) (Admin, error) {
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	return Admin{Cert: cert, Key: key, TLS: &pair}, err
}

// Dial returns a client that presents the certificate.
func (a Admin) Dial(caCert string, addresses ...string) (*api.Client, error) {
	return api.New(api.Config{Addresses: addresses, CACert: caCert, Certificate: func() (*tls.Certificate, error) { return a.TLS, nil }})
}

// Answered lists the addresses at which a controller of the cluster answered.
type Answered struct {
	WithQuorum, WithoutQuorum []string
	// Silent are those that accepted a connection and never answered, as a
	// frozen controller does.
	Silent []string
}

// Probe asks each address for a linearizable read. A controller judges a
// certificate only once it has reached a majority, so a refusal shows quorum too.
func (a Admin) Probe(ctx context.Context, caCert string, addresses []string) (Answered, error) {
	answers := make([]error, len(addresses))
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	for i, address := range addresses {
		probes.Go(func() error {
			answers[i] = a.ask(ctx, caCert, address)
			return nil
		})
	}
	_ = probes.Wait()
	var result Answered
	for i, err := range answers {
		switch {
		case err == nil, errors.Is(err, errors.Forbidden):
			result.WithQuorum = append(result.WithQuorum, addresses[i])
		case api.IsNoQuorum(err), errors.Is(err, errNoLeader):
			result.WithoutQuorum = append(result.WithoutQuorum, addresses[i])
		case errors.Is(err, errSilent):
			result.Silent = append(result.Silent, addresses[i])
		}
	}
	return result, ctx.Err()
}

func (a Admin) ask(ctx context.Context, caCert, address string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The client would keep trying where nothing listens.
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	switch shown, silent := greet(ctx, conn); {
	case silent:
		return errSilent
	case shown != nil && hasOtherCA(shown, caCert):
		return askHealth(ctx, address, shown)
	}
	client, err := a.Dial(caCert, address)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Controller().GetControllerConfig(ctx, &musterv1.GetControllerConfigRequest{})
	if err != nil && ctx.Err() != nil {
		return stderrors.Join(err, errSilent)
	}
	return err
}

// greet returns the other end's certificate, or whether it leaves a TLS handshake unanswered, and
// closes the connection. Any answer will do, so the handshake is not meant to succeed.
func greet(ctx context.Context, conn net.Conn) (shown *x509.Certificate, silent bool) {
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := tls.Client(conn, &tls.Config{ServerName: api.ServerName, RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}).HandshakeContext(ctx)
	if refused, ok := stderrors.AsType[*tls.CertificateVerificationError](err); ok {
		return refused.UnverifiedCertificates[0], false
	}
	return nil, errors.Is(err, context.DeadlineExceeded)
}

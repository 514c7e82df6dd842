package pki

import (
	"crypto/x509"
	"net/url"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const identityScheme = "muster"

// Identity is whom a certificate names: a user, or a machine.
type Identity struct {
	Cluster plugins.ClusterID

	User       domain.UserName
	Credential domain.CredentialID

	Machine domain.MachineKey
	// Claim ties a machine's certificate to one attempt.
	Claim      plugins.Claim
	Generation uint64
	// Member is set for a controller.
	Member domain.MemberID
}

// IsUser reports whether the identity is a user's.
func (id Identity) IsUser() bool { return id.User != "" }

// IsMachine reports whether the identity is a machine's.
func (id Identity) IsMachine() bool { return id.Claim != "" }

// Holder returns the machine or the user as a rotation of the CA knows them.
func (id Identity) Holder() domain.Holder {
	if id.IsUser() {
		return domain.Holder{User: id.User, Credential: id.Credential}
	}
	return domain.Holder{Machine: id.Machine, Claim: id.Claim}
}

func (id Identity) commonName() string {
	if id.IsUser() {
		return "user " + string(id.User)
	}
	return "machine " + string(id.Machine.ID)
}

func (id Identity) uri() *url.URL {
	query := url.Values{}
	if id.IsUser() {
		query.Set("user", string(id.User))
		query.Set("credential", string(id.Credential))
	} else {
		query.Set("model", string(id.Machine.Model))
		query.Set("machine", string(id.Machine.ID))
		query.Set("claim", string(id.Claim))
		query.Set("generation", strconv.FormatUint(id.Generation, 10))
		query.Set("member", string(id.Member))
	}
	return &url.URL{Scheme: identityScheme, Host: string(id.Cluster), Path: "/", RawQuery: query.Encode()}
}

// IdentityOf reads a certificate's identity. It does not verify the certificate.
func IdentityOf(certificate *x509.Certificate) (Identity, error) {
	if len(certificate.URIs) != 1 || certificate.URIs[0].Scheme != identityScheme {
		return Identity{}, errors.New("the certificate names no user or machine")
	}
	query := certificate.URIs[0].Query()
	generation, _ := strconv.ParseUint(query.Get("generation"), 10, 64)
	return Identity{
		Cluster:    plugins.ClusterID(certificate.URIs[0].Host),
		User:       domain.UserName(query.Get("user")),
		Credential: domain.CredentialID(query.Get("credential")),
		Machine:    domain.MachineKey{Model: domain.ModelUUID(query.Get("model")), ID: domain.MachineID(query.Get("machine"))},
		Claim:      plugins.Claim(query.Get("claim")),
		Generation: generation,
		Member:     domain.MemberID(query.Get("member")),
	}, nil
}

package api

import (
	"context"
	"crypto"
	"crypto/x509"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// Caller is who made a call, once the worker has authorised it.
type Caller struct {
	pki.Identity
	// Certificate is nil for a caller who brought a token.
	Certificate *x509.Certificate
	// Key is the public key of the caller's certificate.
	Key crypto.PublicKey
	// Access and Grants are set for a user.
	Access domain.Access
	Grants domain.Grants
	// ModelAccess is the user's access to the request's model, in a unary call for a model's users.
	ModelAccess domain.ModelAccess
	RequestID   domain.RequestID
	// Expires is when the certificate does. It is zero for a token.
	Expires time.Time
	// Expired means that the caller was let in only to renew, or to learn of its removal.
	Expired bool
	// Joining means that the identity came from a token, and not from a certificate.
	Joining bool
	// Rejoining means that the token is from readmit-machine.
	Rejoining bool
	// Stale is why the replica could not be brought up to date, in a call that needs no quorum.
	Stale error
}

// Account returns the calling user's name and access.
func (c Caller) Account() domain.User {
	return domain.User{Name: c.User, Access: c.Access, Grants: c.Grants}
}

// SeesSecrets reports whether the caller is root on the machines of the request's model, where hiding its secrets would be no use.
func (c Caller) SeesSecrets() bool {
	return c.Access == domain.Superuser || c.ModelAccess.Includes(domain.ModelWrite)
}

type callerKey struct{}

// WithCaller returns the context in which a service answers a caller.
func WithCaller(ctx context.Context, who Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, who)
}

// CallerOf returns the caller that WithCaller was given.
func CallerOf(ctx context.Context) Caller { return ctx.Value(callerKey{}).(Caller) }

// CheckUser returns the user whom a certificate names, and refuses one that has been revoked.
func CheckUser(ctx context.Context, state *store.Store, who pki.Identity) (domain.User, error) {
	return store.Read(ctx, state, func(r store.Reader) (domain.User, error) { return CheckUserIn(r, who) })
}

// CheckUserIn is CheckUser within a view.
func CheckUserIn(r store.Reader, who pki.Identity) (domain.User, error) {
	user, err := r.User(who.User)
	if err == nil || errors.Is(err, errors.NotFound) {
		err = user.CheckCredential(who.User, who.Credential)
	}
	return user, err
}

// CheckInvitation returns an invitation, and refuses a token that has been withdrawn or has expired.
func CheckInvitation(ctx context.Context, state *store.Store, now time.Time, invitee pki.Identity) (domain.Invitation, error) {
	invitation, err := store.Read(ctx, state, func(r store.Reader) (domain.Invitation, error) { return r.Invitation(invitee.User) })
	switch {
	case err != nil:
	case invitation.Credential != invitee.Credential:
		err = domain.Forbiddenf("the token has been withdrawn")
	case now.After(invitation.Expires):
		err = domain.Forbiddenf(`the token has expired; an admin can make another with "muster reset-user %s"`, invitee.User)
	}
	return invitation, err
}

// AgentRemoved reports whether an agent's machine is gone for good. Having no
// record proves that only within one generation: a cluster restored from an
// old backup must refuse the machines it does not know, and not erase them.
func AgentRemoved(r store.Reader, agent pki.Identity) (bool, error) {
	cluster, err := r.Cluster()
	if err != nil {
		return false, err
	}
	if agent.Generation > cluster.Generation {
		return false, domain.Forbiddenf("this controller is of generation %d, which %d has superseded", cluster.Generation, agent.Generation)
	}
	_, _, err = r.Holder(agent.Claim)
	switch {
	case !errors.Is(err, errors.Forbidden):
		return false, err
	case agent.Generation < cluster.Generation:
		return false, domain.Forbiddenf("this cluster has been restored, and has no record of the machine")
	default:
		return true, nil
	}
}

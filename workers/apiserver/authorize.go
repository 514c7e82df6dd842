package apiserver

import (
	"cmp"
	"context"
	stderrors "errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/api"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

const maxRequestIDLength = 128

// authorizer finds out who makes each call, and whether its route allows them.
type authorizer struct {
	Config
	store    *store.Store
	attaches admission.AttachLimiter
	contact  *admission.LeaderContact
	strays   *api.StrayContainers
}

// authorize looks only at the connection and the headers.
func (a *authorizer) authorize(request *http.Request, to *route) (who api.Caller, err error) {
	ctx, allowed := request.Context(), to.allowed
	token, hasToken := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if hasToken && (allowed == joiners || allowed == downloaders) {
		return a.authorizeJoiner(ctx, token)
	}
	if hasToken && allowed == invitees {
		return a.authorizeInvitee(ctx, token)
	}
	if len(request.TLS.PeerCertificates) == 0 {
		return who, apierror.New(errors.Unauthorized, "this call needs a certificate from the cluster, or to join, a token")
	}
	// The handshake has checked all but its expiry.
	certificate := request.TLS.PeerCertificates[0]
	if who.Identity, err = pki.IdentityOf(certificate); err != nil {
		return who, apierror.New(errors.Unauthorized, "%v", err)
	}
	// Only a generation that has started issues a machine's certificate.
	a.Fence.Heard(who.Generation)
	who.Key, who.Expires, who.Expired = certificate.PublicKey, certificate.NotAfter, a.Clock.Now().After(certificate.NotAfter)
	who.Certificate = certificate
	who.RequestID = domain.RequestID(request.Header.Get(agentapi.HeaderRequestID))
	switch {
	case who.Expired && who.IsMachine() && allowed == formerAgents:
		return who, a.authorizeIfRemoved(ctx, who)
	case who.Expired && !to.renewal:
		return who, expiredError(who)
	case allowed == nobody:
		return who, apierror.New(errors.NotImplemented, "this controller has no such method")
	case len(who.RequestID) > maxRequestIDLength:
		return who, domain.NotValidf("the request id is longer than %d bytes", maxRequestIDLength)
	case who.IsUser() && to.local:
		return a.authorizeLocally(ctx, who, to)
	case who.IsUser() && allowed >= allUsers:
		return a.authorizeUser(ctx, who, to)
	case who.Member != "" && allowed == controllerAgents:
		return who, a.authorizeController(ctx, who)
	case who.IsMachine() && (allowed == agents || allowed == formerAgents || allowed == downloaders):
		return who, a.authorizeAgent(ctx, who, allowed)
	default:
		return who, domain.Forbiddenf("permission denied")
	}
}

// authorizeUser syncs first. That makes reads linearizable and a user's removal
// immediate, and stops a write without quorum before it can reach any log.
func (a *authorizer) authorizeUser(ctx context.Context, who api.Caller, to *route) (api.Caller, error) {
	if err := a.Replica.Sync(ctx); err != nil {
		if _, noQuorum := stderrors.AsType[*replica.NoQuorumError](err); !noQuorum || !to.stale {
			return who, err
		}
		who.Stale = err
	}
	return a.checkUser(ctx, who, to)
}

// authorizeLocally syncs only before it refuses, since the user may be new.
func (a *authorizer) authorizeLocally(ctx context.Context, who api.Caller, to *route) (api.Caller, error) {
	authorized, err := a.checkUser(ctx, who, to)
	if err == nil || a.Replica.Sync(ctx) != nil {
		return authorized, err
	}
	return a.checkUser(ctx, who, to)
}

func (a *authorizer) checkUser(ctx context.Context, who api.Caller, to *route) (api.Caller, error) {
	user, err := api.CheckUser(ctx, a.store, who.Identity)
	if err != nil {
		return who, err
	}
	who.Access, who.Grants = user.Access, user.Grants
	return who, checkAudience(user, to)
}

// authorizeAgent accepts on this replica's records alone, but brings them up to date
// before it refuses, and before an agent attaches.
func (a *authorizer) authorizeAgent(ctx context.Context, who api.Caller, allowed audience) error {
	if allowed != formerAgents && a.store.InGoodStanding(ctx, who.Claim, who.Generation) {
		return nil
	}
	check := func(r store.Reader) error {
		removed, err := api.AgentRemoved(r, who.Identity)
		if removed && allowed != formerAgents {
			return domain.Forbiddenf("the machine has been removed")
		}
		return err
	}
	// An agent acts on its assignment, which must never be older than its last.
	if allowed != formerAgents && a.store.View(ctx, check) == nil {
		return nil
	}
	if err := a.syncForAgent(ctx, who); err != nil || a.store.InGoodStanding(ctx, who.Claim, who.Generation) {
		return err
	}
	if err := a.recordLostAttempt(ctx, who.Identity); err != nil {
		return err
	}
	err := a.store.View(ctx, check)
	olderContainer := who.Machine.ID.IsContainer() && who.Generation < a.Fence.Generation()
	if olderContainer && errors.Is(err, errors.Forbidden) {
		a.strays.Add(ctx, who.Identity, a.Clock.Now())
	}
	return err
}

func (a *authorizer) syncForAgent(ctx context.Context, who api.Caller) error {
	if who.Member != "" {
		// The cluster depends on its controllers, so they queue behind no fleet.
		return a.Replica.Sync(ctx)
	}
	sync := a.Replica.Sync
	if presence.ReturnWindow(a.Presence.Attached()) > 0 {
		sync = a.Replica.SyncInCrowd
	}
	return a.attaches.Do(ctx, a.contact.LostForAgent(), sync)
}

// recordLostAttempt lets in the agent of a held machine whose attempt is newer
// than the state that the cluster was recovered or restored from. For any other
// agent it does nothing. The replica must be up to date.
func (a *authorizer) recordLostAttempt(ctx context.Context, agent pki.Identity) error {
	awaited, err := store.Read(ctx, a.store, func(r store.Reader) (bool, error) {
		cluster, err := r.Cluster()
		if err != nil || agent.Generation >= cluster.Generation {
			return false, err
		}
		return r.AwaitsLostAttempt(agent.Machine, agent.Claim)
	})
	if !awaited || err != nil {
		return err
	}
	_, err = store.Do(ctx, a.Replica, store.RecordLostAttempt{Machine: agent.Machine, Claim: agent.Claim})
	if domain.IsRefusal(err) {
		// Another of the agent's calls came first, or an operator did, or an
		// upgrade has yet to end. The records say whether the agent is let in.
		return nil
	}
	return err
}

func (a *authorizer) authorizeController(ctx context.Context, who api.Caller) error {
	if err := a.Replica.Sync(ctx); err != nil {
		return err
	}
	return a.store.View(ctx, func(r store.Reader) error {
		machine, _, err := r.Holder(who.Claim)
		if err == nil && machine.Member() != who.Member {
			return domain.Forbiddenf("machine %s is no longer a controller", machine.Key.ID)
		}
		return err
	})
}

// authorizeIfRemoved lets a machine that was removed while it was off learn so, and
// erase its secrets, however long ago that was.
func (a *authorizer) authorizeIfRemoved(ctx context.Context, who api.Caller) error {
	if err := a.Replica.Sync(ctx); err != nil {
		return err
	}
	removed, err := store.Read(ctx, a.store, func(r store.Reader) (bool, error) { return api.AgentRemoved(r, who.Identity) })
	if err == nil && !removed {
		return expiredError(who)
	}
	return err
}

func expiredError(who api.Caller) error {
	if who.IsUser() {
		return apierror.New(errors.Unauthorized, `the certificate has expired; run "muster renew-certificate"`)
	}
	return apierror.New(errors.Unauthorized, "the certificate has expired, and is good only for renewal")
}

// tokenSecrets fails on a replica that is still empty, so that the caller tries another.
func tokenSecrets(r store.Reader) (domain.Secrets, error) {
	secrets, err := r.Secrets()
	if err == nil && len(secrets.TokenKey) == 0 {
		err = replica.ErrNotReady
	}
	return secrets, err
}

func (a *authorizer) authorizeJoiner(ctx context.Context, token string) (api.Caller, error) {
	secrets, err := store.Read(ctx, a.store, tokenSecrets)
	if err != nil {
		return api.Caller{}, err
	}
	// A forged token is refused before it can cost a barrier.
	claim, genuine := pki.ClaimOf(secrets.Newest(), token)
	_, old := pki.ClaimOf(secrets, token)
	_, rejoining := pki.RejoinerOf(secrets, token)
	notOurs := apierror.New(errors.Unauthorized, "the join token is not this cluster's, or is from before rotate-ca")
	if !genuine && !old && !rejoining {
		return api.Caller{}, notOurs
	}
	if err := a.Replica.Sync(ctx); err != nil {
		return api.Caller{}, err
	}
	return store.Read(ctx, a.store, func(r store.Reader) (api.Caller, error) {
		if old && !genuine {
			if taken, err := r.TakesOldToken(claim); err != nil || !taken {
				return api.Caller{}, cmp.Or(err, notOurs)
			}
		}
		_, attempt, err := r.Holder(claim)
		if err == nil && attempt.Phase == domain.Joined && !rejoining {
			err = domain.Forbiddenf("the join token has been used")
		}
		return api.Caller{Identity: pki.Identity{Machine: attempt.Machine, Claim: claim}, Joining: true, Rejoining: rejoining}, err
	})
}

func (a *authorizer) authorizeInvitee(ctx context.Context, token string) (api.Caller, error) {
	secrets, err := store.Read(ctx, a.store, tokenSecrets)
	if err != nil {
		return api.Caller{}, err
	}
	invitee, genuine := pki.InviteeOf(secrets, token)
	if !genuine {
		return api.Caller{}, apierror.New(errors.Unauthorized, `the token is not this cluster's, or is from before rotate-ca; an admin can make another with "muster reset-user"`)
	}
	if err := a.Replica.Sync(ctx); err != nil {
		return api.Caller{}, err
	}
	_, err = api.CheckInvitation(ctx, a.store, a.Clock.Now(), invitee)
	return api.Caller{Identity: invitee, Joining: true}, err
}

// checkSuperseded refuses a change if a newer generation has replaced this cluster.
// A newer generation that only the client has seen stops only that client's changes, and
// prompts a check of the cloud: it may have been destroyed since, and this one restored after it.
func (a *authorizer) checkSuperseded(request *http.Request, who api.Caller, to *route) error {
	seen, _ := strconv.ParseUint(request.Header.Get(agentapi.HeaderGeneration), 10, 64)
	if who.Access == domain.Superuser {
		a.Fence.Suspect(seen)
	}
	if !to.fenced {
		return nil
	}
	if err := a.Fence.Check(request.Context()); err != nil || seen <= a.Fence.Generation() {
		return err
	}
	return domain.Conflictf(`this client has seen generation %d of the cluster, and this controller is of generation %d, so nothing was changed; `+
		`run "muster reconnect ADDRESS" with the address of the controller to use`, seen, a.Fence.Generation())
}

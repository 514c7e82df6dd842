package apiserver

import (
	"context"
	"crypto"
	stderrors "errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// audience is who may call a method.
type audience int

const (
	// nobody is the audience of whatever the table leaves out.
	nobody audience = iota
	anybody
	// joiners hold an attempt's token.
	joiners
	agents
	// formerAgents are agents, and those that are to be told of their removal.
	formerAgents
	// downloaders are agents and joiners.
	downloaders
	// invitees hold the token of a user's invitation.
	invitees
	// controllerAgents hold the certificate of a present controller.
	controllerAgents
	// localReaders and localAdmins are admitted on this replica's word, which
	// needs no quorum and adds nothing to the log. Users come last, from here on.
	localReaders
	localAdmins
	// staleReaders are readers, who may be answered without quorum.
	staleReaders
	readers
	writers
)

const maxRequestIDLength = 128

// caller is who made a call, once admitted.
type caller struct {
	pki.Identity
	// key is the public key of the caller's certificate.
	key     crypto.PublicKey
	access  domain.Access
	request domain.RequestID
	// expires is when that certificate does; zero for a token.
	expires time.Time
	// expired means that the caller was let in only to renew, or to hear of its removal.
	expired bool
	// joining means that the identity came from a token, not from a certificate.
	joining bool
	// stale is why the replica could not be brought up to date, for staleReaders.
	stale error
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func unauthenticated(message string) error {
	return connect.NewError(connect.CodeUnauthenticated, errors.New(message))
}

// guard admits each request before any of its body is read.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		allowed := audienceOf(request.URL.Path)
		if allowed == anybody {
			next.ServeHTTP(w, request)
			return
		}
		admit := func() (caller, error) { return s.admit(request, allowed) }
		var who caller
		var err error
		if allowed == formerAgents {
			who, err = aside(admit)
		} else {
			who, err = admit()
		}
		if err == nil {
			err = s.checkSuperseded(request, who, allowed)
		}
		renewing := isRenewal(request.URL.Path)
		if who.expired || renewing {
			// A connection keeps the certificate that it was made with.
			w.Header().Set("Connection", "close")
		}
		if err != nil {
			s.refuse(w, request, err)
			return
		}
		if who.stale == nil {
			s.advertise(w.Header(), who)
		}
		ctx := context.WithValue(request.Context(), callerKey{}, who)
		if !who.joining && !who.expired && !renewing {
			// No stream outlasts the certificate that opened it.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, who.expires.Sub(s.Clock.Now()))
			defer cancel()
			if who.IsUser() {
				defer s.endWhenRevoked(ctx, cancel, w, request, who)()
			}
		}
		next.ServeHTTP(w, request.WithContext(ctx))
	})
}

func (s *server) admit(request *http.Request, allowed audience) (who caller, err error) {
	ctx := request.Context()
	token, hasToken := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if hasToken && (allowed == joiners || allowed == downloaders) {
		return s.admitJoiner(ctx, token)
	}
	if hasToken && allowed == invitees {
		return s.admitInvitee(ctx, token)
	}
	if len(request.TLS.PeerCertificates) == 0 {
		return who, unauthenticated("this call needs a certificate from the cluster, or to join, a token")
	}
	// The handshake has checked all but its expiry.
	certificate := request.TLS.PeerCertificates[0]
	if who.Identity, err = pki.IdentityOf(certificate); err != nil {
		return who, unauthenticated(err.Error())
	}
	// Only a generation that has started issues a machine's certificate.
	s.Fence.Heard(who.Generation)
	who.key, who.expires, who.expired = certificate.PublicKey, certificate.NotAfter, s.Clock.Now().After(certificate.NotAfter)
	who.request = domain.RequestID(request.Header.Get(api.HeaderRequestID))
	switch {
	case who.expired && who.IsMachine() && allowed == formerAgents:
		return who, s.admitIfRemoved(ctx, who)
	case who.expired && !isRenewal(request.URL.Path):
		return who, errExpired(who)
	case allowed == nobody:
		return who, connect.NewError(connect.CodeUnimplemented, errors.New("this controller has no such method"))
	case len(who.request) > maxRequestIDLength:
		return who, domain.NotValidf("the request id is longer than %d bytes", maxRequestIDLength)
	case who.IsUser() && (allowed == localReaders || allowed == localAdmins):
		return s.admitLocally(ctx, who, allowed)
	case who.IsUser() && allowed >= staleReaders:
		return s.admitUser(ctx, who, allowed)
	case who.Member != "" && allowed == controllerAgents:
		return who, s.admitController(ctx, who)
	case who.IsMachine() && (allowed == agents || allowed == formerAgents || allowed == downloaders):
		return who, s.admitAgent(ctx, who, allowed)
	default:
		return who, domain.Forbiddenf("permission denied")
	}
}

// admitUser syncs first. That makes reads linearizable and a user's removal
// immediate, and stops a write without quorum before it can reach any log.
func (s *server) admitUser(ctx context.Context, who caller, allowed audience) (caller, error) {
	if err := s.Replica.Sync(ctx); err != nil {
		if _, noQuorum := stderrors.AsType[*replica.NoQuorumError](err); !noQuorum || allowed != staleReaders {
			return who, err
		}
		who.stale = err
	}
	return s.checkUser(ctx, who, allowed)
}

// admitLocally syncs only before it refuses, since the user may be new.
func (s *server) admitLocally(ctx context.Context, who caller, allowed audience) (caller, error) {
	admitted, err := s.checkUser(ctx, who, allowed)
	if err == nil || s.Replica.Sync(ctx) != nil {
		return admitted, err
	}
	return s.checkUser(ctx, who, allowed)
}

func (s *server) checkUser(ctx context.Context, who caller, allowed audience) (caller, error) {
	user, err := store.Read(ctx, s.store, func(r store.Reader) (domain.User, error) { return r.User(who.User) })
	if err == nil || errors.Is(err, errors.NotFound) {
		err = user.CheckCredential(who.User, who.Credential)
	}
	switch {
	case err != nil:
		return who, err
	case (allowed == writers || allowed == localAdmins) && user.Access != domain.Superuser:
		return who, domain.Forbiddenf("user %q may only read", who.User)
	}
	who.access = user.Access
	return who, nil
}

func (s *server) admitAgent(ctx context.Context, who caller, allowed audience) error {
	if allowed != formerAgents && s.store.InGoodStanding(ctx, who.Claim, who.Generation) {
		return nil
	}
	check := func(r store.Reader) error {
		removed, err := agentRemoved(r, who.Identity)
		if removed && allowed != formerAgents {
			return domain.Forbiddenf("the machine has been removed")
		}
		return err
	}
	// An agent acts on its assignment, which must never be older than its last.
	if allowed != formerAgents && s.store.View(ctx, check) == nil {
		return nil
	}
	if err := s.syncForAgent(ctx, who); err != nil || s.store.InGoodStanding(ctx, who.Claim, who.Generation) {
		return err
	}
	if err := s.recordLostAttempt(ctx, who.Identity); err != nil {
		return err
	}
	err := s.store.View(ctx, check)
	if errors.Is(err, errors.Forbidden) {
		s.noteRefusal(ctx, who.Identity)
	}
	return err
}

func (s *server) syncForAgent(ctx context.Context, who caller) error {
	if who.Member != "" {
		// The cluster depends on its controllers, so they queue behind no fleet.
		return s.Replica.Sync(ctx)
	}
	sync := s.Replica.Sync
	if presence.ReturnWindow(s.Presence.Attached()) > 0 {
		sync = s.Replica.SyncInCrowd
	}
	return s.door.pass(ctx, s.touch.lostForAgent(), sync)
}

func (s *server) admitController(ctx context.Context, who caller) error {
	if err := s.Replica.Sync(ctx); err != nil {
		return err
	}
	return s.store.View(ctx, func(r store.Reader) error {
		machine, _, err := r.Holder(who.Claim)
		if err == nil && machine.Member() != who.Member {
			return domain.Forbiddenf("machine %s is no longer a controller", machine.Key.ID)
		}
		return err
	})
}

// admitIfRemoved lets a machine that was removed while it was off hear so, and
// erase its secrets, however long ago that was.
func (s *server) admitIfRemoved(ctx context.Context, who caller) error {
	if err := s.Replica.Sync(ctx); err != nil {
		return err
	}
	removed, err := store.Read(ctx, s.store, func(r store.Reader) (bool, error) { return agentRemoved(r, who.Identity) })
	if err == nil && !removed {
		return errExpired(who)
	}
	return err
}

func errExpired(who caller) error {
	if who.IsUser() {
		return unauthenticated(`the certificate has expired; run "muster renew-certificate"`)
	}
	return unauthenticated("the certificate has expired, and is good only for renewal")
}

// agentRemoved reports whether an agent's machine is gone for good. Having no
// record proves that only within one generation: a cluster restored from an
// old backup must refuse the machines it does not know, and not erase them.
func agentRemoved(r store.Reader, agent pki.Identity) (bool, error) {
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

func (s *server) admitJoiner(ctx context.Context, token string) (caller, error) {
	claimOf := func(r store.Reader) (plugins.Claim, error) {
		secrets, err := r.Secrets()
		if err != nil {
			return "", err
		}
		if len(secrets.TokenKey) == 0 {
			return "", replica.ErrNotReady
		}
		claim, genuine := pki.ClaimOf(secrets, token)
		if !genuine {
			return "", unauthenticated("the join token is not this cluster's")
		}
		return claim, nil
	}
	// A forged token is refused before it can cost a barrier.
	claim, err := store.Read(ctx, s.store, claimOf)
	if err == nil {
		err = s.Replica.Sync(ctx)
	}
	if err != nil {
		return caller{}, err
	}
	return store.Read(ctx, s.store, func(r store.Reader) (caller, error) {
		_, attempt, err := r.Holder(claim)
		if err == nil && attempt.Phase == domain.Joined {
			err = domain.Forbiddenf("the join token has been used")
		}
		return caller{Identity: pki.Identity{Machine: attempt.Machine, Claim: claim}, joining: true}, err
	})
}

func (s *server) admitInvitee(ctx context.Context, token string) (caller, error) {
	secrets, err := store.Read(ctx, s.store, store.Reader.Secrets)
	if err != nil {
		return caller{}, err
	}
	if len(secrets.TokenKey) == 0 {
		return caller{}, replica.ErrNotReady
	}
	invitee, genuine := pki.InviteeOf(secrets, token)
	if !genuine {
		return caller{}, unauthenticated("the token is not this cluster's")
	}
	if err := s.Replica.Sync(ctx); err != nil {
		return caller{}, err
	}
	_, err = s.invitationOf(ctx, invitee)
	return caller{Identity: invitee, joining: true}, err
}

// invitationOf refuses a token that has been withdrawn or has expired.
func (s *server) invitationOf(ctx context.Context, invitee pki.Identity) (domain.Invitation, error) {
	invitation, err := store.Read(ctx, s.store, func(r store.Reader) (domain.Invitation, error) { return r.Invitation(invitee.User) })
	switch {
	case err != nil:
	case invitation.Credential != invitee.Credential:
		err = domain.Forbiddenf("the token has been withdrawn")
	case s.Clock.Now().After(invitation.Expires):
		err = domain.Forbiddenf(`the token has expired; an admin can make another with "muster reset-user %s"`, invitee.User)
	}
	return invitation, err
}

// write commits a user's command, once however often the request is sent.
func write[R any](ctx context.Context, s *server, command store.Command[R]) (R, error) {
	who := callerOf(ctx)
	origin := store.Origin{User: who.User, Request: who.request}
	if origin.Request == "" {
		// The replica itself may send it twice, across an election.
		origin.Request = domain.RequestID(domain.NewUUID())
	}
	result, err := store.DoFor(ctx, s.Replica, origin, command)
	if err == nil {
		// This controller may have been frozen since it admitted the call.
		err = s.Fence.Check(ctx)
	}
	return result, err
}

// writeOrTry is write, or in a dry run says what write would do.
func writeOrTry[R any](ctx context.Context, s *server, dryRun bool, command store.Command[R]) (R, error) {
	if dryRun {
		return store.Try(s.store, s.Clock.Now(), command)
	}
	return write(ctx, s, command)
}

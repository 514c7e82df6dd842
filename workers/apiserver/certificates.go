package apiserver

import (
	"context"
	"crypto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/store"
)

func init() {
	registerService(v1.NewUserCertificateServiceHandler, map[string]audience{v1.UserCertificateServiceRenewUserCertificateProcedure: readers})
}

// isRenewal reports whether a path is one that an expired certificate is good for.
func isRenewal(path string) bool {
	return path == v1.AgentServiceRenewProcedure || path == v1.UserCertificateServiceRenewUserCertificateProcedure
}

func (s *server) Join(ctx context.Context, request *musterv1.JoinRequest) (*musterv1.JoinResponse, error) {
	key, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	digest, err := pki.KeyDigest(key)
	if err != nil {
		return nil, invalid(err)
	}
	if err := s.awaitTurnToJoin(ctx); err != nil {
		return nil, err
	}
	if _, err := store.Do(ctx, s.Replica, store.Join{Claim: callerOf(ctx).Claim, KeyDigest: digest}); err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, key, "")
	return &musterv1.JoinResponse{Certificate: certificate}, err
}

func (s *server) Renew(ctx context.Context, request *musterv1.RenewRequest) (*musterv1.RenewResponse, error) {
	var member domain.MemberID
	if who := callerOf(ctx); who.expired {
		// It enlists nobody, and keeps a member id only if that still stands.
		if err := s.Replica.Sync(ctx); err != nil {
			return nil, err
		}
		member = who.Member
	} else if request.GetMember() != "" {
		var err error
		if member, err = domain.ParseMemberID(request.GetMember()); err != nil {
			return nil, err
		}
		if _, err := store.Do(ctx, s.Replica, store.Enlist{Claim: callerOf(ctx).Claim, Member: member}); err != nil {
			return nil, err
		}
	} else if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, callerOf(ctx).key, member)
	return &musterv1.RenewResponse{Certificate: certificate}, err
}

func (s *server) RenewUserCertificate(ctx context.Context, _ *musterv1.RenewUserCertificateRequest) (*musterv1.RenewUserCertificateResponse, error) {
	secrets, err := store.Read(ctx, s.store, store.Reader.Secrets)
	if err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	certificate, err := pki.Issue(secrets, who.Identity, who.key, s.Clock.Now())
	return &musterv1.RenewUserCertificateResponse{Certificate: certificate}, err
}

// issue certifies a key as the calling machine's.
func (s *server) issue(ctx context.Context, key crypto.PublicKey, member domain.MemberID) (string, error) {
	return store.Read(ctx, s.store, func(r store.Reader) (string, error) {
		machine, attempt, err := r.Holder(callerOf(ctx).Claim)
		if err != nil {
			return "", err
		}
		cluster, err := r.Cluster()
		if err != nil {
			return "", err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return "", err
		}
		if member != machine.Member() {
			member = ""
		}
		identity := pki.Identity{Cluster: cluster.UUID, Generation: cluster.Generation, Machine: machine.Key, Claim: attempt.Claim, Member: member}
		return pki.IssueFor(secrets, identity, key, s.Clock.Now(), cluster.Settings().CertificateLifetime)
	})
}

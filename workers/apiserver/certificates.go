package apiserver

import (
	"context"
	"crypto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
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
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	if who.expired {
		certificate, err := store.Read(ctx, s.store, func(r store.Reader) (string, error) { return s.revive(r, who) })
		return &musterv1.RenewResponse{Certificate: certificate}, err
	}
	var member domain.MemberID
	if request.GetMember() != "" {
		var err error
		if member, err = domain.ParseMemberID(request.GetMember()); err != nil {
			return nil, err
		}
		if err := s.enlist(ctx, who, member); err != nil {
			return nil, err
		}
	}
	certificate, err := s.issue(ctx, who.key, member)
	return &musterv1.RenewResponse{Certificate: certificate}, err
}

func (s *server) enlist(ctx context.Context, who caller, member domain.MemberID) error {
	cluster, err := store.Read(ctx, s.store, store.Reader.Cluster)
	if err != nil {
		return err
	}
	if member == who.Member && who.Generation < cluster.Generation {
		// A restored cluster cannot have retired an id that is newer than its backup.
		return domain.NotValidf("member %s is of an earlier generation", member)
	}
	_, err = store.Do(ctx, s.Replica, store.Enlist{Claim: who.Claim, Member: member})
	return err
}

// revive replaces an expired certificate with one that says no more than it did.
func (s *server) revive(r store.Reader, who caller) (string, error) {
	if _, _, err := r.Holder(who.Claim); err != nil {
		return "", err
	}
	retired, err := r.Retired(who.Member)
	if err != nil {
		return "", err
	}
	if retired {
		who.Member = ""
	}
	return s.sign(r, who.Identity, who.key)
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
		identity := pki.Identity{Cluster: cluster.UUID, Generation: cluster.Generation, Machine: machine.Key, Claim: attempt.Claim, Member: member}
		return s.sign(r, identity, key)
	})
}

func (s *server) sign(r store.Reader, machine pki.Identity, key crypto.PublicKey) (string, error) {
	cluster, err := r.Cluster()
	if err != nil {
		return "", err
	}
	secrets, err := r.Secrets()
	if err != nil {
		return "", err
	}
	return pki.IssueFor(secrets, machine, key, s.Clock.Now(), cluster.Settings().CertificateLifetime)
}

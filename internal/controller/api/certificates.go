package api

import (
	"context"
	"crypto"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// CertificateService issues the certificates of agents, and renews theirs and users'.
type CertificateService struct {
	Store   *store.Store
	Replica SyncProposer
	Joins   *admission.JoinLimiter
	Clock   clock.Clock
}

func (s *CertificateService) Join(ctx context.Context, request *musterv1.JoinRequest) (*musterv1.JoinResponse, error) {
	key, digest, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	cluster, err := store.Read(ctx, s.Store, store.Reader.Cluster)
	if err != nil {
		return nil, err
	}
	// The token has been checked by now, so a bad one uses up no turn.
	settings := cluster.Settings()
	if err := s.Joins.Wait(ctx, s.Clock, settings.JoinBurst, settings.JoinInterval); err != nil {
		return nil, err
	}
	if who := CallerOf(ctx); who.Rejoining {
		_, err = store.Do(ctx, s.Replica, store.RecordKey{Holder: who.Holder(), Key: digest, Readmit: true})
	} else {
		_, err = store.Do(ctx, s.Replica, store.Join{Claim: who.Claim, KeyDigest: digest})
	}
	if err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, key, "")
	return &musterv1.JoinResponse{Certificate: certificate}, err
}

func (s *CertificateService) Renew(ctx context.Context, request *musterv1.RenewRequest) (*musterv1.RenewResponse, error) {
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	who := CallerOf(ctx)
	if err := s.recordKey(ctx, who); err != nil {
		return nil, err
	}
	if who.Expired {
		certificate, err := store.Read(ctx, s.Store, func(r store.Reader) (string, error) { return s.replaceExpired(r, who) })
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
	certificate, err := s.issue(ctx, who.Key, member)
	return &musterv1.RenewResponse{Certificate: certificate}, err
}

func (s *CertificateService) enlist(ctx context.Context, who Caller, member domain.MemberID) error {
	cluster, err := store.Read(ctx, s.Store, store.Reader.Cluster)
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

// replaceExpired replaces an expired certificate with one that says no more than it did.
func (s *CertificateService) replaceExpired(r store.Reader, who Caller) (string, error) {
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
	return s.sign(r, who, who.Identity, who.Key)
}

func (s *CertificateService) RenewUserCertificate(ctx context.Context, _ *musterv1.RenewUserCertificateRequest) (*musterv1.RenewUserCertificateResponse, error) {
	who := CallerOf(ctx)
	if err := s.recordKey(ctx, who); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.RenewUserCertificateResponse, error) {
		signer, err := signerFor(r, who, "")
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return nil, err
		}
		certificate, err := pki.Issue(signer, who.Identity, who.Key, s.Clock.Now())
		return &musterv1.RenewUserCertificateResponse{Certificate: certificate, CaCertificates: secrets.Trusted()}, err
	})
}

// issue certifies a key as the calling machine's.
func (s *CertificateService) issue(ctx context.Context, key crypto.PublicKey, member domain.MemberID) (string, error) {
	return store.Read(ctx, s.Store, func(r store.Reader) (string, error) {
		machine, attempt, err := r.Holder(CallerOf(ctx).Claim)
		if err != nil {
			return "", err
		}
		cluster, err := r.Cluster()
		if err != nil {
			return "", err
		}
		identity := pki.Identity{Cluster: cluster.UUID, Generation: cluster.Generation, Machine: machine.Key, Claim: attempt.Claim, Member: member}
		return s.sign(r, CallerOf(ctx), identity, key)
	})
}

func (s *CertificateService) sign(r store.Reader, who Caller, machine pki.Identity, key crypto.PublicKey) (string, error) {
	cluster, err := r.Cluster()
	if err != nil {
		return "", err
	}
	secrets, err := signerFor(r, who, machine.Member)
	if err != nil {
		return "", err
	}
	return pki.IssueFor(secrets, machine, key, s.Clock.Now(), cluster.Settings().CertificateLifetime)
}

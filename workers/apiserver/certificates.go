package apiserver

import (
	"context"
	"crypto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/store"
)

func (s *server) Join(ctx context.Context, request *musterv1.JoinRequest) (*musterv1.JoinResponse, error) {
	key, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	digest, err := pki.KeyDigest(key)
	if err != nil {
		return nil, invalid(err)
	}
	if _, err := store.Do(ctx, s.Replica, store.Join{Claim: callerOf(ctx).Claim, KeyDigest: digest}); err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, key, "")
	return &musterv1.JoinResponse{Certificate: certificate}, err
}

func (s *server) Renew(ctx context.Context, request *musterv1.RenewRequest) (*musterv1.RenewResponse, error) {
	var member domain.MemberID
	if request.GetMember() != "" {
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
		identity := pki.Identity{Cluster: cluster.UUID, Generation: cluster.Generation, Machine: machine.Key, Claim: attempt.Claim, Member: member}
		return pki.Issue(secrets, identity, key, s.Clock.Now())
	})
}

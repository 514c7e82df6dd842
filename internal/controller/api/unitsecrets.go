package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// This file has the methods of UnitService with which a hook reads secrets. Each call is checked against the grants anew.

// hookRequest is a request that a hook makes.
type hookRequest interface {
	GetUnit() string
	GetAfterHook() uint64
}

// readForHook is readOwnUnit on a replica that has the unit's earlier commits. One that has
// lost its leader may be missing a revocation, so it does not answer from what it has.
func readForHook[T any](ctx context.Context, s *UnitService, request hookRequest, read func(store.Reader, domain.Unit) (T, error)) (none T, _ error) {
	unit, err := s.ownUnit(ctx, request.GetUnit())
	if leader, _ := s.Replica.Leader(); err == nil && (leader == "" || unit.LastHook < domain.HookNumber(request.GetAfterHook())) {
		err = s.Replica.CatchUp(ctx)
	}
	if err != nil {
		return none, err
	}
	return readOwnUnit(ctx, s, request.GetUnit(), read)
}

func (s *UnitService) FindUnitSecret(ctx context.Context, request *musterv1.FindUnitSecretRequest) (*musterv1.FindUnitSecretResponse, error) {
	return readForHook(ctx, s, request, func(r store.Reader, unit domain.Unit) (_ *musterv1.FindUnitSecretResponse, err error) {
		id := domain.SecretID(request.GetId())
		if label := request.GetLabel(); label != "" {
			if id, err = r.LabelledSecret(unit.Key, label); domain.IsNotFound(err) {
				// Many charms look for a label in every hook, and a refusal would cost a barrier each
				// time. Only the unit and its leader give labels, and this replica has the unit's commits.
				return &musterv1.FindUnitSecretResponse{}, nil
			} else if err != nil {
				return nil, err
			}
		}
		secret, err := r.UnitSecret(unit.Key, id)
		if err != nil {
			return nil, err
		}
		encoded, err := storedjson.Marshal(secret)
		return &musterv1.FindUnitSecretResponse{Secret: encoded}, err
	})
}

func (s *UnitService) ListUnitSecrets(ctx context.Context, request *musterv1.ListUnitSecretsRequest) (*musterv1.ListUnitSecretsResponse, error) {
	return readForHook(ctx, s, request, func(r store.Reader, unit domain.Unit) (*musterv1.ListUnitSecretsResponse, error) {
		own, err := r.OwnedSecretIDs(unit.Key.Model, domain.SecretParty(unit.Key.Name))
		if err != nil {
			return nil, err
		}
		shared, err := r.OwnedSecretIDs(unit.Key.Model, domain.SecretParty(unit.Key.Name.Application()))
		return &musterv1.ListUnitSecretsResponse{UnitIds: domain.Strings(own), ApplicationIds: domain.Strings(shared)}, err
	})
}

func (s *UnitService) ReadUnitSecret(ctx context.Context, request *musterv1.ReadUnitSecretRequest) (*musterv1.ReadUnitSecretResponse, error) {
	return readForHook(ctx, s, request, func(r store.Reader, unit domain.Unit) (*musterv1.ReadUnitSecretResponse, error) {
		secret, err := r.ReadableSecret(unit.Key, domain.SecretID(request.GetId()))
		if err != nil {
			return nil, err
		}
		content, err := r.SecretContent(secret.Key, int(request.GetRevision()))
		return &musterv1.ReadUnitSecretResponse{Content: content}, err
	})
}

package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the methods of UnitService with which a hook reads what its agent is not sent.

func (s *UnitService) GetUnitState(ctx context.Context, request *musterv1.GetUnitStateRequest) (*musterv1.GetUnitStateResponse, error) {
	unit, err := s.ownUnit(ctx, request.GetUnit())
	if err == nil && unit.LastHook < domain.HookNumber(request.GetAfterHook()) {
		// The hook was committed through another controller. Waiting for its
		// number would not do: a restored cluster may never have it.
		err = s.Replica.CatchUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	state, err := readOwnUnit(ctx, s, request.GetUnit(), func(r store.Reader, unit domain.Unit) (map[string]string, error) {
		return r.UnitState(unit.Key)
	})
	return &musterv1.GetUnitStateResponse{State: state}, err
}

func (s *UnitService) GetUnitApplication(ctx context.Context, request *musterv1.GetUnitApplicationRequest) (*musterv1.GetUnitApplicationResponse, error) {
	return readOwnUnit(ctx, s, request.GetUnit(), func(r store.Reader, unit domain.Unit) (*musterv1.GetUnitApplicationResponse, error) {
		application, err := describeForHooks(r, unit.Key.Application())
		if err != nil || !request.GetWithRelated() {
			return &musterv1.GetUnitApplicationResponse{Application: application}, err
		}
		related, err := relatedTo(r, unit)
		return &musterv1.GetUnitApplicationResponse{Application: application, Related: related}, err
	})
}

// describeForHooks returns what status-get and goal-state need of an application.
func describeForHooks(r store.Reader, key domain.ApplicationKey) (*musterv1.Application, error) {
	application, err := r.Application(key)
	if err != nil {
		return nil, err
	}
	units, err := r.Units(key)
	if err != nil {
		return nil, err
	}
	contexts, err := r.UnitContexts(units)
	described := lists.Map(contexts, func(c domain.UnitContext) *musterv1.Unit {
		return &musterv1.Unit{Name: string(c.Unit.Key.Name), Life: status.Life(c.Unit.Life), Workload: status.Workload(c)}
	})
	return &musterv1.Application{
		Name: string(key.Name), Life: status.Life(application.Life), Status: status.ApplicationStatus(application, described), Units: described,
	}, err
}

func (s *UnitService) GetCloudCredential(ctx context.Context, request *musterv1.GetCloudCredentialRequest) (*musterv1.GetCloudCredentialResponse, error) {
	// Trust that has been withdrawn must not linger on a replica that is behind.
	if err := s.Replica.CatchUp(ctx); err != nil {
		return nil, err
	}
	var note *store.NoteCredentialGiven
	response, err := readOwnUnit(ctx, s, request.GetUnit(), func(r store.Reader, unit domain.Unit) (*musterv1.GetCloudCredentialResponse, error) {
		application, err := r.Application(unit.Key.Application())
		if err != nil {
			return nil, err
		}
		setting, err := r.ModelContext(unit.Key.Model)
		if err != nil {
			return nil, err
		}
		if !application.Trusted {
			return nil, domain.Forbiddenf(`application %s is not trusted with the cloud's credential; to allow it: muster trust -m %s %[1]s`,
				application.Key.Name, setting.Model.Name)
		}
		if err := r.CheckMayGiveCredential(setting.Model); err != nil {
			return nil, err
		}
		cloud := setting.Cloud.Spec
		if digest := domain.CredentialDigest(cloud.Credential); digest != setting.Model.GivenCredential {
			note = &store.NoteCredentialGiven{Model: setting.Model.UUID, Credential: digest}
		}
		return &musterv1.GetCloudCredentialResponse{
			Type: setting.Cloud.Description.Type, Name: string(setting.Cloud.Name), Region: cloud.Region, Endpoint: cloud.Endpoint,
			AuthType: cloud.Credential.AuthType, Attributes: cloud.Credential.Attributes,
			CaCertificates: cloud.CACertificates, SkipTlsVerify: cloud.SkipTLSVerify,
		}, nil
	})
	if err == nil && note != nil {
		// This fails if a grant has come first.
		_, err = store.Do(ctx, s.Replica, *note)
	}
	return response, err
}

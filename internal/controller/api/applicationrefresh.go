package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s *ApplicationService) Refresh(ctx context.Context, request *musterv1.RefreshRequest) (*musterv1.RefreshResponse, error) {
	setting, key, err := s.findApplication(ctx, request.GetModel(), request.GetApplication())
	if err != nil {
		return nil, err
	}
	if standsForControllers(setting, key.Name) {
		return nil, refuseForControllers("refresh it", "upgrade-controller")
	}
	command, err := parseRefresh(setting.Cloud, key, request)
	if err != nil {
		return nil, err
	}
	wanted := charmRequest{Source: request.GetCharm(), Resources: request.GetResources()}
	var refreshed store.Refreshed
	var repeated bool
	err = s.Store.View(ctx, func(r store.Reader) (err error) {
		if refreshed, repeated, err = earlierOutcome(ctx, r, request.GetDryRun(), command); err != nil {
			return err
		}
		if repeated {
			command.Charm.Definition, err = storedDefinition(r, refreshed.Revision.SHA256)
			return err
		}
		return s.fitToApplication(r, setting, key, &wanted)
	})
	if err != nil {
		return nil, err
	}
	if !repeated {
		if command.Charm, command.Revision, err = s.obtainReplacement(ctx, setting, wanted, request.GetForce()); err != nil {
			return nil, err
		}
		if refreshed, err = writeOrTry(ctx, s.Writer, request.GetDryRun(), command); err != nil {
			return nil, err
		}
	}
	ofTrust, err := trustWarnings(ctx, s.Store, setting.Model, key.Name, request.GetTrust())
	if err != nil {
		return nil, err
	}
	definition := command.Charm.Definition
	return &musterv1.RefreshResponse{
		Charm: status.Charm(refreshed.Revision, definition), Already: refreshed.Already, DroppedOptions: refreshed.Dropped,
		Warnings: append(charmWarnings(setting.Model.Name, key.Name, refreshed.Revision, definition), ofTrust...),
	}, nil
}

// parseRefresh returns the command without its charm.
func parseRefresh(cloud domain.Cloud, key domain.ApplicationKey, request *musterv1.RefreshRequest) (command store.RefreshApplication, err error) {
	command = store.RefreshApplication{
		Application: key, Config: request.GetConfig(), Storage: parseStorage(request.GetStorage()), Trust: request.Trust,
		Switch: request.GetSwitchCharm(), ForceBase: request.GetForceBase(), ForceUnits: request.GetForceUnits(),
		Batch: int(request.GetBatch()), BatchTimeout: request.GetBatchTimeout().AsDuration(),
	}
	command.Bindings, err = parseBindings(cloud, request.GetBindings())
	return command, err
}

// fitToApplication has a request ask for a charm that runs where an application's units do.
func (s *ApplicationService) fitToApplication(r store.Reader, setting store.ModelContext, key domain.ApplicationKey, request *charmRequest) error {
	application, err := r.Application(key)
	if err != nil {
		return err
	}
	if application.Life != domain.Alive {
		return domain.Conflictf("application %q is being removed", key.Name)
	}
	units, err := r.Units(key)
	if err != nil {
		return err
	}
	request.Current, request.Base = &application.Charm, application.Base
	// The constraints may have been changed since a unit was placed, so its machine counts for more.
	if unit, found := lists.Find(units, func(unit domain.Unit) bool { return unit.Incarnation != "" }); found {
		return s.choosePlatform(r, setting, request, application.Constraints.Without("arch"), []domain.MachineKey{unit.MachineKey()})
	}
	return s.choosePlatform(r, setting, request, application.Constraints, nil)
}

func (s *ApplicationService) obtainReplacement(ctx context.Context, setting store.ModelContext, wanted charmRequest, force bool) (domain.Charm, domain.CharmRevision, error) {
	name := wanted.Source.GetName()
	allowedBefore := wanted.Current.Origin == domain.CharmhubCharm && wanted.Current.Name == name
	if name != "" && !allowedBefore && !force {
		if err := s.checkHostIsOwn(setting.Cloud, name); err != nil {
			return domain.Charm{}, domain.CharmRevision{}, err
		}
	}
	obtained, err := s.Charms.obtain(ctx, setting, wanted)
	return obtained.Charm, obtained.Revision, err
}

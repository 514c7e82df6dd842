package api

import (
	"cmp"
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s *ModelService) AddModel(ctx context.Context, request *musterv1.AddModelRequest) (*musterv1.AddModelResponse, error) {
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	cloud := setting.Cloud
	// As in Juju, a region may be given by itself in the cloud's place.
	namesRegion := request.GetCloud() == cloud.Spec.Region && request.GetRegion() == ""
	if asked := request.GetCloud(); asked != "" && asked != string(cloud.Name) && !namesRegion {
		return nil, domain.NotValidf("cannot add a model in cloud %q: this controller's models are in cloud %q", asked, cloud.Name)
	}
	if asked := request.GetRegion(); asked != "" && asked != cloud.Spec.Region {
		return nil, domain.NotValidf("cannot add a model in region %q: this controller's models are in region %q", asked, cloud.Spec.Region)
	}
	values, err := config.Model(cloud.Description.Settings).Validate(request.GetConfig())
	if err != nil {
		return nil, invalid(err)
	}
	if err := prepareConfig(ctx, s.Store, cloud, values); err != nil {
		return nil, err
	}
	setting.Model, err = write(ctx, s.Writer, store.AddModel{UUID: domain.ModelUUID(domain.NewUUID()), Name: request.GetName(), Config: values})
	return &musterv1.AddModelResponse{Model: listedModel(setting, CallerOf(ctx).Account())}, err
}

func listedModel(setting store.ModelContext, viewer domain.User) *musterv1.ListedModel {
	return &musterv1.ListedModel{
		Info:      status.Model(setting),
		CloudType: setting.Cloud.Description.Type,
		Access:    wireOf(modelAccesses, viewer.AccessTo(setting.Model.UUID)),
	}
}

func (s *ModelService) ListModels(ctx context.Context, _ *musterv1.ListModelsRequest) (*musterv1.ListModelsResponse, error) {
	models, err := store.Read(ctx, s.Store, func(r store.Reader) ([]*musterv1.ListedModel, error) { return listModels(r, CallerOf(ctx).Account()) })
	return &musterv1.ListModelsResponse{Models: models}, err
}

// listModels returns the models that a user may read.
func listModels(r store.Reader, viewer domain.User) ([]*musterv1.ListedModel, error) {
	models, err := r.Models()
	models = lists.Filter(models, func(model domain.Model) bool { return viewer.AccessTo(model.UUID) != "" })
	listed := make([]*musterv1.ListedModel, len(models))
	for i, model := range models {
		setting, err := r.ModelContext(model.UUID)
		if err != nil {
			return nil, err
		}
		machines, cores, err := r.Tally(model.UUID)
		if err != nil {
			return nil, err
		}
		units, err := r.UnitCount(model.UUID)
		if err != nil {
			return nil, err
		}
		listed[i] = listedModel(setting, viewer)
		listed[i].MachineCount, listed[i].CoreCount, listed[i].UnitCount = int32(machines), cores, int32(units)
	}
	return listed, err
}

func (s *ModelService) DestroyModel(ctx context.Context, request *musterv1.DestroyModelRequest) (*musterv1.DestroyModelResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	removals, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), store.DestroyModel{Model: setting.Model.UUID, Force: request.GetForce()})
	return &musterv1.DestroyModelResponse{Uuid: string(setting.Model.UUID), Removals: lists.Map(removals, wireRemoval)}, err
}

func wireRemoval(removal store.Removal) *musterv1.Removal {
	down := cmp.Or(removal.Quarantine, &store.AutomaticQuarantine{})
	return &musterv1.Removal{
		Machine: string(removal.ID), InstanceId: string(removal.Instance), DisplayName: removal.Name, Started: removal.Started,
		Controller: removal.Controller, KeepInstance: removal.KeepInstance, Already: removal.Already, Units: domain.Strings(removal.Units),
		DownNode: down.Node, QuarantineWithheld: down.Withheld,
	}
}

func (s *ModelService) GetModelDefaults(ctx context.Context, _ *musterv1.GetModelDefaultsRequest) (*musterv1.GetModelDefaultsResponse, error) {
	home, err := findModel(ctx, s.Store, domain.ControllerModelName)
	schema := config.Model(home.Cloud.Description.Settings)
	return &musterv1.GetModelDefaultsResponse{Entries: redactForCaller(ctx, entries(schema, home.Cluster.ModelDefaults)), BuiltIn: schema.WithDefaults(nil)}, err
}

func (s *ModelService) SetModelDefaults(ctx context.Context, request *musterv1.SetModelDefaultsRequest) (*musterv1.SetModelDefaultsResponse, error) {
	home, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	change, err := parseChange(ctx, s.Store, home.Cloud, config.Model(home.Cloud.Description.Settings), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s.Writer, store.SetModelDefaults{ConfigChange: change})
	return &musterv1.SetModelDefaultsResponse{Changed: changed}, err
}

package apiserver

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

func entries(schema config.Schema, values config.Values) []*musterv1.ConfigEntry {
	var all []*musterv1.ConfigEntry
	for _, key := range schema.Keys() {
		value, set := values[key.Name]
		if !set {
			value = key.Default
		}
		all = append(all, &musterv1.ConfigEntry{Key: key.Name, Value: value, Type: string(key.Type), Set: set, Fixed: key.Fixed})
	}
	return all
}

func (s *server) parseChange(ctx context.Context, cloud domain.Cloud, schema config.Schema, change *musterv1.ConfigChange) (store.ConfigChange, error) {
	set, err := schema.ValidateChange(change.GetSet())
	if err != nil {
		return store.ConfigChange{}, invalid(err)
	}
	defaults := schema.WithDefaults(nil)
	for _, key := range change.GetResetKeys() {
		if _, alsoSet := set[key]; alsoSet {
			return store.ConfigChange{}, domain.NotValidf("cannot both set and reset %q", key)
		}
		if _, err := schema.ValidateChange(config.Values{key: defaults[key]}); err != nil {
			return store.ConfigChange{}, invalid(err)
		}
	}
	return store.ConfigChange{Set: set, Reset: change.GetResetKeys()}, s.prepareConfig(ctx, cloud, set)
}

func (s *server) GetControllerConfig(ctx context.Context, _ *musterv1.GetControllerConfigRequest) (*musterv1.GetControllerConfigResponse, error) {
	cluster, err := store.Read(ctx, s.store, store.Reader.Cluster)
	return &musterv1.GetControllerConfigResponse{Entries: entries(config.Controller(), cluster.Config)}, err
}

func (s *server) SetControllerConfig(ctx context.Context, request *musterv1.SetControllerConfigRequest) (*musterv1.SetControllerConfigResponse, error) {
	home, err := s.setting(ctx, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	change, err := s.parseChange(ctx, home.Cloud, config.Controller(), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s, store.SetControllerConfig{ConfigChange: change})
	return &musterv1.SetControllerConfigResponse{Changed: changed}, err
}

func (s *server) GetModelConfig(ctx context.Context, request *musterv1.GetModelConfigRequest) (*musterv1.GetModelConfigResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	schema := config.Model(setting.Cloud.Description.Settings)
	all := entries(schema, setting.Model.EffectiveConfig(setting.Cluster))
	for _, entry := range all {
		_, own := setting.Model.Config[entry.GetKey()]
		entry.Inherited = entry.GetSet() && !own
	}
	return &musterv1.GetModelConfigResponse{Entries: forCaller(ctx, all)}, err
}

func (s *server) SetModelConfig(ctx context.Context, request *musterv1.SetModelConfigRequest) (*musterv1.SetModelConfigResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	change, err := s.parseChange(ctx, setting.Cloud, config.Model(setting.Cloud.Description.Settings), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s, store.SetModelConfig{Model: setting.Model.UUID, ConfigChange: change})
	return &musterv1.SetModelConfigResponse{Changed: changed}, err
}

func (s *server) GetModelDefaults(ctx context.Context, _ *musterv1.GetModelDefaultsRequest) (*musterv1.GetModelDefaultsResponse, error) {
	home, err := s.setting(ctx, domain.ControllerModelName)
	schema := config.Model(home.Cloud.Description.Settings)
	return &musterv1.GetModelDefaultsResponse{Entries: forCaller(ctx, entries(schema, home.Cluster.ModelDefaults)), BuiltIn: schema.WithDefaults(nil)}, err
}

func (s *server) SetModelDefaults(ctx context.Context, request *musterv1.SetModelDefaultsRequest) (*musterv1.SetModelDefaultsResponse, error) {
	home, err := s.setting(ctx, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	change, err := s.parseChange(ctx, home.Cloud, config.Model(home.Cloud.Description.Settings), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s, store.SetModelDefaults{ConfigChange: change})
	return &musterv1.SetModelDefaultsResponse{Changed: changed}, err
}

func (s *server) GetConstraints(ctx context.Context, request *musterv1.GetConstraintsRequest) (*musterv1.GetConstraintsResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	response := &musterv1.GetConstraintsResponse{Constraints: setting.Model.Constraints.String()}
	controllers, err := store.Read(ctx, s.store, store.Reader.Controllers)
	if wanted := controllers.Wanted(); len(wanted) > 0 && setting.Model.UUID == setting.Cluster.ControllerModel {
		response.ControllerConstraints = new(wanted[0].Constraints.String())
	}
	return response, err
}

func (s *server) SetConstraints(ctx context.Context, request *musterv1.SetConstraintsRequest) (*musterv1.SetConstraintsResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	wanted, _, err := s.parseWishes(ctx, setting.Cloud, request.GetConstraints())
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s, store.SetConstraints{Model: setting.Model.UUID, Constraints: wanted})
	return &musterv1.SetConstraintsResponse{}, err
}

package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ModelService shows and changes a model's config and constraints. It is also
// ModelManagerService, which adds, lists and destroys models, and keeps the defaults for their config.
type ModelService struct {
	Store  *store.Store
	Writer *Writer
	Clouds *CloudReader
}

func (s *ModelService) GetModelConfig(ctx context.Context, request *musterv1.GetModelConfigRequest) (*musterv1.GetModelConfigResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	schema := config.Model(setting.Cloud.Description.Settings)
	all := entries(schema, setting.Model.EffectiveConfig(setting.Cluster))
	for _, entry := range all {
		_, own := setting.Model.Config[entry.GetKey()]
		entry.Inherited = entry.GetSet() && !own
	}
	return &musterv1.GetModelConfigResponse{Entries: redactForCaller(ctx, all)}, err
}

func (s *ModelService) SetModelConfig(ctx context.Context, request *musterv1.SetModelConfigRequest) (*musterv1.SetModelConfigResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	change, err := parseChange(ctx, s.Store, setting.Cloud, config.Model(setting.Cloud.Description.Settings), request.GetChange())
	if err != nil {
		return nil, err
	}
	changed, err := write(ctx, s.Writer, store.SetModelConfig{Model: setting.Model.UUID, ConfigChange: change})
	return &musterv1.SetModelConfigResponse{Changed: changed}, err
}

func (s *ModelService) GetConstraints(ctx context.Context, request *musterv1.GetConstraintsRequest) (*musterv1.GetConstraintsResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	response := &musterv1.GetConstraintsResponse{Constraints: setting.Model.Constraints.String()}
	controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
	if wanted := controllers.Wanted(); len(wanted) > 0 && setting.Model.UUID == setting.Cluster.ControllerModel {
		response.ControllerConstraints = new(wanted[0].Constraints.String())
	}
	return response, err
}

func (s *ModelService) SetConstraints(ctx context.Context, request *musterv1.SetConstraintsRequest) (*musterv1.SetConstraintsResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	wanted, _, err := s.Clouds.parseConstraints(ctx, setting.Cloud, request.GetConstraints())
	if err != nil {
		return nil, err
	}
	_, err = write(ctx, s.Writer, store.SetConstraints{Model: setting.Model.UUID, Constraints: wanted})
	return &musterv1.SetConstraintsResponse{}, err
}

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

// redactForCaller hides the secrets in config from a user who may only read, and those of the controllers from a model's writer.
func redactForCaller(ctx context.Context, entries []*musterv1.ConfigEntry) []*musterv1.ConfigEntry {
	who := CallerOf(ctx)
	for _, entry := range entries {
		switch {
		case who.Access == domain.Superuser:
		case who.SeesSecrets():
			entry.Value = config.RedactForWriter(entry.GetKey(), entry.GetValue())
		default:
			entry.Value = config.Redact(entry.GetKey(), entry.GetValue())
		}
	}
	return entries
}

func parseChange(ctx context.Context, state *store.Store, cloud domain.Cloud, schema config.Schema, change *musterv1.ConfigChange) (store.ConfigChange, error) {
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
	return store.ConfigChange{Set: set, Reset: change.GetResetKeys()}, prepareConfig(ctx, state, cloud, set)
}

// prepareConfig readies validated values to be stored: it gives spaces the
// cloud's spelling, in place, and refuses what some controller could not read.
func prepareConfig(ctx context.Context, state *store.Store, cloud domain.Cloud, values config.Values) error {
	if key, found := values.KeyNeedingFormat2(); found {
		ready, err := store.Read(ctx, state, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
		if err != nil {
			return err
		}
		if !ready {
			return domain.Conflictf("release 0.1.0 cannot read this value of %s; set it once upgrade-controller has finished on every controller", key)
		}
	}
	return cloud.SpaceNames().ResolveConfig(values)
}

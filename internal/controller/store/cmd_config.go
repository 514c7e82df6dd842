package store

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ConfigChange holds values that have been validated already: the schema grows
// from release to release, so replicas could disagree about it.
type ConfigChange struct {
	Set   config.Values `json:"set,omitempty"`
	Reset []string      `json:"reset,omitempty"`
}

// on returns the values after the change, and the keys that it alters.
func (c ConfigChange) on(before config.Values) (after config.Values, changed []string) {
	after = config.Values{}
	maps.Copy(after, before)
	for _, key := range c.Reset {
		if _, set := after[key]; set {
			delete(after, key)
			changed = append(changed, key)
		}
	}
	for key, value := range c.Set {
		if old, set := after[key]; !set || old != value {
			after[key] = value
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return after, changed
}

// SetControllerConfig changes controller config, and returns the keys it altered.
type SetControllerConfig struct {
	ConfigChange
}

func (c SetControllerConfig) apply(tx *tx) (changed []string, err error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return nil, err
	}
	info, err := tx.ModelContext(controllers.Cluster.ControllerModel)
	if err != nil {
		return nil, err
	}
	cluster, was := info.Cluster, info.Cluster.Config
	cluster.Config, changed = c.on(cluster.Config)
	now := cluster.Config
	for _, space := range []struct{ was, now string }{{was.HASpace(), now.HASpace()}, {was.MgmtSpace(), now.MgmtSpace()}} {
		if space.now == space.was || space.now == "" {
			continue
		}
		if err := info.Cloud.CheckSpaces(space.now); err != nil {
			return nil, err
		}
		for _, machine := range controllers.Machines {
			if machine.WantsRole() && machine.Started() && len(domain.Addresses(machine.Attempt.Instance, space.now)) == 0 {
				return nil, domain.Conflictf("controller machine %s has no address in space %q", machine.Key.ID, space.now)
			}
		}
	}
	return changed, tx.putCluster(cluster)
}

// SetModelConfig changes a model's config, and returns the keys it altered.
type SetModelConfig struct {
	Model domain.ModelUUID `json:"model"`
	ConfigChange
}

func (c SetModelConfig) apply(tx *tx) (changed []string, err error) {
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return nil, err
	}
	if err := info.Cloud.CheckSpaces(c.Set.DefaultSpace()); err != nil {
		return nil, err
	}
	keys := info.KeyRing()
	info.Model.Config, changed = c.on(info.Model.Config)
	if err := tx.checkMayChangeKeys(info.Cloud, changed); err != nil {
		return nil, err
	}
	info.Model.KeyOwners = tx.ownersIn(info.Model.Config, keys, tx.origin.User)
	return changed, tx.putModel(info.Model)
}

// SetModelDefaults changes the config that applies wherever a model sets none of its own, and
// returns the keys it altered.
type SetModelDefaults struct {
	ConfigChange
}

func (c SetModelDefaults) apply(tx *tx) (changed []string, err error) {
	cluster, err := tx.Cluster()
	if err != nil {
		return nil, err
	}
	controllerModel, err := tx.ModelContext(cluster.ControllerModel)
	if err != nil {
		return nil, err
	}
	if err := controllerModel.Cloud.CheckSpaces(c.Set.DefaultSpace()); err != nil {
		return nil, err
	}
	keys := defaultKeys(cluster)
	cluster.ModelDefaults, changed = c.on(cluster.ModelDefaults)
	cluster.KeyOwners = tx.ownersIn(cluster.ModelDefaults, keys, tx.origin.User)
	return changed, tx.putCluster(cluster)
}

// SetConstraints replaces the constraints that a model's new machines inherit.
type SetConstraints struct {
	Model       domain.ModelUUID  `json:"model"`
	Constraints constraints.Value `json:"constraints"`
}

func (c SetConstraints) apply(tx *tx) (Done, error) {
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return Done{}, err
	}
	if err := info.Cloud.CheckConstraints(c.Constraints); err != nil {
		return Done{}, err
	}
	info.Model.Constraints = c.Constraints
	return Done{}, tx.putModel(info.Model)
}

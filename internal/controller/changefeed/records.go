package changefeed

import (
	"maps"
	"reflect"
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// shared is the records that the answers about many machines depend on.
type shared struct {
	user        domain.User
	controllers domain.Controllers
	rotation    domain.CARotation
	flagged     []domain.Node
	// models are those that the user may read.
	models map[domain.ModelUUID]store.ModelContext
	// home is the controllers' cloud, which every user is told of.
	home domain.Cloud
}

func (f *Feed) readShared(r store.Reader) (s shared, err error) {
	if s.user, err = f.config.User(r); err != nil {
		return s, err
	}
	if s.controllers, err = r.Controllers(); err != nil {
		return s, err
	}
	if s.rotation, err = r.Rotation(); err != nil {
		return s, err
	}
	if s.flagged, err = r.FlaggedNodes(); err != nil {
		return s, err
	}
	models, err := r.Models()
	if err != nil {
		return s, err
	}
	s.models = map[domain.ModelUUID]store.ModelContext{}
	for _, model := range models {
		setting, err := r.ModelContext(model.UUID)
		if err != nil {
			return s, err
		}
		if s.user.AccessTo(model.UUID) != "" {
			s.models[model.UUID] = setting
		}
		if model.UUID == s.controllers.Cluster.ControllerModel {
			s.home = setting.Cloud
		}
	}
	return s, nil
}

func (s shared) readsEverything() bool { return s.user.Access.Includes(domain.ReadOnly) }

func (s shared) sameAccess(before shared) bool {
	return s.user.Access == before.user.Access && maps.Equal(s.user.Grants, before.user.Grants)
}

// sameCluster leaves out the counts, and the controllers' machines.
func (s shared) sameCluster(before shared) bool {
	return reflect.DeepEqual(s.controllers.Cluster, before.controllers.Cluster) &&
		reflect.DeepEqual(s.models, before.models) && reflect.DeepEqual(s.home, before.home) &&
		slices.Equal(s.controllers.APIAddresses(""), before.controllers.APIAddresses("")) &&
		len(s.controllers.Wanted()) == len(before.controllers.Wanted()) &&
		// Only a diagnosis shows these, and a client asks for one after any message.
		(!s.readsEverything() || reflect.DeepEqual(s.flagged, before.flagged))
}

// sameSetting reports whether nothing has changed that all of a model's status depends on.
func (s shared) sameSetting(before shared, model domain.ModelUUID) bool {
	return reflect.DeepEqual(s.models[model], before.models[model]) && reflect.DeepEqual(s.rotation, before.rotation)
}

// counts is what ListModels counts in a model.
type counts struct {
	machines, units int
	cores           uint64
}

// recount reports whether a model's counts have changed. It counts only what may have.
func (f *Feed) recount(r store.Reader, model domain.ModelUUID, machines, units bool) (changed bool, err error) {
	before := f.counts[model]
	after := before
	if machines {
		after.machines, after.cores, err = r.Tally(model)
	}
	if units && err == nil {
		after.units, err = r.UnitCount(model)
	}
	f.counts[model] = after
	return after != before, err
}

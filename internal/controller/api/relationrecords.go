package api

import (
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// withRelations reads the relations of some workloads' applications, and the units that the dying ones wait for.
func withRelations(r store.Reader, w status.Workloads) (status.Workloads, error) {
	w.Relations, w.Leaving = map[domain.ApplicationName][]domain.Relation{}, map[domain.RelationID][]domain.Unit{}
	for _, application := range w.Applications {
		relations, err := r.RelationsOf(application.Key)
		if err != nil {
			return w, err
		}
		for _, relation := range relations {
			w.Relations[application.Key.Name] = append(w.Relations[application.Key.Name], relation)
			if _, read := w.Leaving[relation.Key.ID]; !read && relation.Life != domain.Alive {
				if w.Leaving[relation.Key.ID], err = r.UnitsIn(relation.Key); err != nil {
					return w, err
				}
			}
		}
	}
	return w, nil
}

// withUnitRelations reads the relations of each unit, once its charm and machine have been read.
func withUnitRelations(r store.Reader, w status.Workloads) (status.Workloads, error) {
	if len(w.Relations) == 0 {
		return w, nil
	}
	contexts := w.Contexts()
	err := r.AddRelations(contexts)
	w.UnitRelations = map[domain.UnitName][]domain.UnitRelation{}
	for _, c := range contexts {
		if len(c.Relations) > 0 {
			w.UnitRelations[c.Unit.Key.Name] = c.Relations
		}
	}
	return w, err
}

// relatedTo returns the applications at the other ends of a unit's relations, by its own endpoint. Its peers are not among them.
func relatedTo(r store.Reader, unit domain.Unit) (map[string]*musterv1.RelatedApplications, error) {
	relations, err := r.RelationsOf(unit.Key.Application())
	if err != nil {
		return nil, err
	}
	related := map[string]*musterv1.RelatedApplications{}
	for _, relation := range relations {
		if relation.IsPeer() || !relation.Concerns(unit) {
			continue
		}
		local, remote := relation.EndsFor(unit.Key.Name.Application())
		described, err := describeForHooks(r, domain.ApplicationKey{Model: unit.Key.Model, Name: remote.Application})
		if err != nil {
			return nil, err
		}
		// Another application's messages are not for this one's hooks.
		described.Status.Message = ""
		for _, other := range described.GetUnits() {
			other.Workload.Message = ""
		}
		if related[local.Name] == nil {
			related[local.Name] = &musterv1.RelatedApplications{}
		}
		related[local.Name].Applications = append(related[local.Name].Applications, described)
	}
	return related, nil
}

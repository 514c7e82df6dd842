package unitfeed

import (
	"reflect"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

type relations = map[domain.RelationID]*unitstate.Relation

func decodeRelations(update *musterv1.UnitsUpdate) ([]domain.RelationUpdate, error) {
	updates := make([]domain.RelationUpdate, len(update.GetRelations()))
	for i, encoded := range update.GetRelations() {
		if err := storedjson.Unmarshal(encoded, &updates[i]); err != nil {
			return nil, errors.Annotate(err, "a relation")
		}
		if relation := updates[i].Relation; len(relation.Ends) == 0 {
			return nil, errors.Errorf("relation %d has no endpoints", relation.Key.ID)
		}
	}
	return updates, nil
}

// applyRelations wakes only the units that may see a change. One that loses a relation is woken by its assignment.
func (f *Feed) applyRelations(updates []domain.RelationUpdate, removed []int64) {
	for _, id := range removed {
		delete(f.relations, domain.RelationID(id))
	}
	for _, update := range updates {
		id := update.Relation.Key.ID
		before := f.relations[id]
		after := before.Updated(update)
		f.relations[id] = after
		forAll := before == nil || update.Complete || !reflect.DeepEqual(before.Relation, after.Relation)
		for name, assignment := range f.units {
			concerns := func(data domain.RelationData) bool { return after.Concerns(assignment.Unit, data) }
			if slices.Contains(assignment.Relations, id) && (forAll || slices.ContainsFunc(update.Data, concerns)) {
				f.wake(name)
			}
		}
	}
}

func (f *Feed) relationsOf(assignment *domain.UnitAssignment) relations {
	if assignment == nil || len(assignment.Relations) == 0 {
		return nil
	}
	own := make(relations, len(assignment.Relations))
	for _, id := range assignment.Relations {
		if relation := f.relations[id]; relation != nil {
			own[id] = relation
		}
	}
	return own
}

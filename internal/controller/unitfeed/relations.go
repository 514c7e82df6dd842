package unitfeed

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// Records is where a feed reads relations. All its answers are from one moment.
type Records interface {
	Relation(key domain.RelationKey) (domain.Relation, error)
	// RelationData returns those records of an application and its units that changed after a sequence.
	RelationData(key domain.RelationKey, application domain.ApplicationName, after domain.RelationSequence) ([]domain.RelationData, error)
	// RelationDataBeside is RelationData with only those units that have the principal.
	RelationDataBeside(key domain.RelationKey, application domain.ApplicationName, principal domain.UnitName, after domain.RelationSequence) ([]domain.RelationData, error)
	RelationDataOf(key domain.RelationKey, owner domain.DataOwner) (_ domain.RelationData, found bool, _ error)
}

// sentRelation is what a stream remembers of one relation.
type sentRelation struct {
	key    domain.RelationKey
	record digest
	access access
	// last is the greatest sequence that has been read. Any later change has a greater one.
	last domain.RelationSequence
}

// nextRelations adds to an update what is new in the relations of a machine's units, and returns what has then been sent.
func (f *Feed) nextRelations(records Records, units []domain.UnitContext, update *musterv1.UnitsUpdate) (next []sentRelation, _ error) {
	relations, members := map[domain.RelationID]domain.Relation{}, map[domain.RelationID][]domain.UnitContext{}
	for _, unit := range units {
		for _, in := range unit.Relations {
			id := in.Key.ID
			relations[id], members[id] = in.Relation, append(members[id], unit)
		}
	}
	before := map[domain.RelationID]sentRelation{}
	for _, sent := range f.relations {
		before[sent.key.ID] = sent
		if members[sent.key.ID] == nil {
			update.RemovedRelations = append(update.RemovedRelations, int64(sent.key.ID))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(relations)) {
		now := sentRelation{key: relations[id].Key, access: accessOf(relations[id], members[id])}
		sent, known := before[id]
		told := domain.RelationUpdate{Relation: now.access.show(relations[id]), Complete: !known || !sent.access.equal(now.access)}
		if !told.Complete {
			now.last = sent.last
		}
		var err error
		if now.record, err = digestOf(told.Relation); err != nil {
			return nil, err
		}
		if told.Data, now.last, err = now.access.read(records, now.key, now.last); err != nil {
			return nil, errors.Annotatef(err, "reading the data of relation %d", id)
		}
		if told.Complete || now.record != sent.record || len(told.Data) > 0 {
			if err := addRelation(update, told); err != nil {
				return nil, err
			}
		}
		next = append(next, now)
	}
	return next, nil
}

// NextData is Next for when only relation data is known to have changed. It rebuilds no assignment. It
// returns false, and counts nothing as sent, if what it finds must be judged with the units' records.
func (f *Feed) NextData(records Records) (_ *musterv1.UnitsUpdate, enough bool, _ error) {
	update, next := &musterv1.UnitsUpdate{}, slices.Clone(f.relations)
	for i, sent := range f.relations {
		data, last, err := sent.access.read(records, sent.key, sent.last)
		if err != nil {
			return nil, false, errors.Annotatef(err, "reading the data of relation %d", sent.key.ID)
		}
		if next[i].last = last; len(data) == 0 {
			continue
		}
		// The unit may have just lost the lead, or be dying on a machine that has just been held.
		if slices.ContainsFunc(data, func(d domain.RelationData) bool { return slices.Contains(sent.access.own, d.Owner) }) {
			return nil, false, nil
		}
		relation, err := records.Relation(sent.key)
		if err != nil {
			return nil, false, errors.Annotatef(err, "reading relation %d", sent.key.ID)
		}
		if record, err := digestOf(relation); err != nil || record != sent.record {
			return nil, false, err
		}
		if err := addRelation(update, domain.RelationUpdate{Relation: relation, Data: data}); err != nil {
			return nil, false, err
		}
	}
	if f.relations = next; len(update.Relations) == 0 {
		return nil, true, nil
	}
	return update, true, nil
}

func addRelation(update *musterv1.UnitsUpdate, told domain.RelationUpdate) error {
	encoded, err := storedjson.Marshal(told)
	update.Relations = append(update.Relations, encoded)
	return errors.Annotatef(err, "encoding relation %d", told.Relation.Key.ID)
}

func digestOf(relation domain.Relation) (digest, error) {
	encoded, err := storedjson.Marshal(relation)
	return sha256.Sum256(encoded), errors.Annotatef(err, "encoding relation %d", relation.Key.ID)
}

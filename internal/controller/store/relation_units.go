package store

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has units entering relations, writing in them and leaving them. A unit's record
// in a relation stands as inRelation only while the unit's progress has the relation's id.

// commitRelations makes a commit's changes to relations, once the unit has been saved, and reports whether any data changed.
func (tx *tx) commitRelations(before, after domain.Unit, commit domain.HookCommit) (changed bool, _ error) {
	changes := commit.Changes
	if !succeeded(commit) {
		changes = domain.UnitChanges{}
	}
	ids := slices.Collect(maps.Keys(changes.Relations))
	for _, progress := range []domain.UnitProgress{before.Progress, after.Progress} {
		for id := range progress.Relations {
			if isIn(before, id) != isIn(after, id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		relation, err := tx.Relation(domain.RelationKey{Model: after.Key.Model, ID: id})
		if domain.IsNotFound(err) {
			// It was removed by force, or a restore has lost it.
			continue
		}
		if err != nil {
			return false, err
		}
		wrote, err := tx.commitRelation(relation, before, after, changes)
		if err != nil {
			return false, err
		}
		changed = changed || wrote
	}
	return changed, nil
}

func isIn(unit domain.Unit, id domain.RelationID) bool {
	_, in := unit.Progress.Relations[id]
	return in
}

func (tx *tx) commitRelation(relation domain.Relation, before, after domain.Unit, changes domain.UnitChanges) (changed bool, _ error) {
	id := relation.Key.ID
	was, is, written := isIn(before, id), isIn(after, id), changes.Relations[id]
	switch own := relation.Concerns(after); {
	case !own && len(written.Unit)+len(written.Application) > 0:
		return false, domain.Forbiddenf("cannot write relation settings: unit %s has no part in relation %d", after.Key.Name, id)
	case !own, !was && !is:
		return false, nil
	}
	changed, err := tx.writeUnitData(relation, after, written.Unit, !was)
	if err != nil {
		return false, err
	}
	led, err := tx.writeApplicationData(relation, after, written.Application, changes.LeaderEpoch)
	switch {
	case err != nil:
	case !was:
		err = tx.addSubordinate(relation, after)
	case !is:
		err = tx.leaveRelation(relation, after)
	}
	return changed || led, err
}

// writeUnitData changes a unit's own record. One that enters starts with no settings, even if it has been in the relation before.
func (tx *tx) writeUnitData(relation domain.Relation, unit domain.Unit, changes map[string]*string, entering bool) (changed bool, err error) {
	data := domain.RelationData{Owner: domain.DataOwner(unit.Key.Name), Departed: unit.Life != domain.Alive}
	if relation.ContainerScoped {
		data.Principal = unit.Scope()
	}
	if !entering {
		if len(changes) == 0 {
			return false, nil
		}
		var found bool
		if data, found, err = tx.RelationDataOf(relation.Key, data.Owner); !found {
			return false, err
		}
	}
	return tx.changeSettings(relation, data, changes, unit)
}

func (tx *tx) writeApplicationData(relation domain.Relation, unit domain.Unit, changes map[string]*string, epoch uint64) (changed bool, _ error) {
	if len(changes) == 0 {
		return false, nil
	}
	lead, err := tx.Lead(unit.Key.Application())
	if err != nil {
		return false, err
	}
	if lead.Leader != unit.Key.Name || lead.Epoch != epoch {
		return false, domain.Forbiddenf("this unit is not the leader")
	}
	owner := domain.DataOwner(lead.Application.Name)
	data, _, err := tx.RelationDataOf(relation.Key, owner)
	if err != nil {
		return false, err
	}
	data.Owner = owner
	return tx.changeSettings(relation, data, changes, unit)
}

// changeSettings saves a record if the changes alter it, or if it is a unit's first.
func (tx *tx) changeSettings(relation domain.Relation, data domain.RelationData, changes map[string]*string, by domain.Unit) (changed bool, _ error) {
	settings, changed, err := mergeValues(data.Settings, changes, "data of "+string(data.Owner)+" in relation "+relation.String(), domain.MaxRelationData)
	_, ofUnit := data.Owner.Unit()
	if entering := ofUnit && data.Sequence == 0; err != nil || !changed && !entering {
		return false, err
	}
	if data.Sequence, err = tx.nextSequence(relation); err != nil {
		return false, err
	}
	return true, tx.putRelationData(relation, data.WithSettings(settings), by)
}

// announceDeparture is for a unit that has begun to die. In a dying relation, every unit departs from every other anyway.
func (tx *tx) announceDeparture(relation domain.Relation, unit domain.Unit) error {
	if relation.Life != domain.Alive {
		return nil
	}
	return tx.markDeparted(relation, unit)
}

// markDeparted tells the remote units that one has departed. It may still have hooks to run in the relation.
func (tx *tx) markDeparted(relation domain.Relation, unit domain.Unit) error {
	data, found, err := tx.RelationDataOf(relation.Key, domain.DataOwner(unit.Key.Name))
	if !found || data.Departed {
		return err
	}
	data.Departed = true
	if data.Sequence, err = tx.nextSequence(relation); err != nil {
		return err
	}
	return tx.putRelationData(relation, data, unit)
}

func (tx *tx) leaveRelation(relation domain.Relation, unit domain.Unit) error {
	if err := tx.markDeparted(relation, unit); err != nil {
		return err
	}
	err := tx.exec(`UPDATE relation_data SET standing = ? WHERE model = ? AND relation = ? AND owner = ?`,
		leftRelation, relation.Key.Model, relation.Key.ID, unit.Key.Name)
	switch {
	case err != nil:
		return err
	case relation.Life != domain.Alive:
		return tx.finishRelation(relation)
	}
	return tx.pruneDeparted(relation, unit.Key.Name.Application())
}

// inEachRelation calls act for each relation that a unit is in.
func (tx *tx) inEachRelation(unit domain.Unit, act func(domain.Relation, domain.Unit) error) error {
	for _, id := range slices.Sorted(maps.Keys(unit.Progress.Relations)) {
		switch relation, err := tx.Relation(domain.RelationKey{Model: unit.Key.Model, ID: id}); {
		case domain.IsNotFound(err):
		case err != nil:
			return err
		case relation.Concerns(unit):
			if err := act(relation, unit); err != nil {
				return err
			}
		}
	}
	return nil
}

package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file writes relations and their data. A dying relation always has a unit in it: the command that takes out the last deletes it.

const relationSequence sequenceName = "relation"

// standing is where the owner of a relation's record is.
type standing string

const (
	ofApplication standing = "application"
	inRelation    standing = "in"
	leftRelation  standing = "left"
)

// addRelation numbers and saves a new relation.
func (tx *tx) addRelation(model domain.ModelUUID, relation domain.Relation) (domain.Relation, error) {
	number, err := tx.nextNumber(model, relationSequence)
	if err != nil {
		return relation, err
	}
	relation.Key, relation.Life, relation.Since = domain.RelationKey{Model: model, ID: domain.RelationID(number)}, domain.Alive, tx.now
	return relation, tx.putRelation(relation)
}

func (tx *tx) putRelation(relation domain.Relation) error {
	if err := tx.noteRelation(relation); err != nil {
		return err
	}
	return tx.put(relation, `INSERT INTO relation (model, id, provider, requirer, life, record) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET life = excluded.life, record = excluded.record`,
		relation.Key.Model, relation.Key.ID, relation.Ends[0].Application, relation.Ends[len(relation.Ends)-1].Application, relation.Life)
}

func (tx *tx) noteRelation(relation domain.Relation) (err error) {
	tx.noteChange(Applications(relation.Key.Model), Roster())
	for _, end := range relation.Ends {
		err = stderrors.Join(err, tx.noteAllUnits(applicationAt(relation, end)))
	}
	return err
}

func applicationAt(relation domain.Relation, end domain.RelationEnd) domain.ApplicationKey {
	return domain.ApplicationKey{Model: relation.Key.Model, Name: end.Application}
}

// startRemovingRelation makes a relation dying, and returns it as it then is. It goes at once if no unit is in it.
func (tx *tx) startRemovingRelation(relation domain.Relation, force bool) (domain.Relation, error) {
	if relation.Life != domain.Alive && (relation.Forced || !force) {
		return relation, nil
	}
	if relation.Life == domain.Alive {
		relation.Life, relation.Since = domain.Dying, tx.now
	}
	relation.Forced = force
	if err := tx.putRelation(relation); err != nil {
		return relation, err
	}
	return relation, tx.finishRelation(relation)
}

// startRemovingRelationsOf is for an application that is being removed, with all its units and their subordinates.
func (tx *tx) startRemovingRelationsOf(application domain.ApplicationKey, force bool) error {
	relations, err := tx.RelationsOf(application)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		if _, err := tx.startRemovingRelation(relation, force); err != nil {
			return err
		}
	}
	return nil
}

// finishRelation deletes a relation if it is dying and no unit is in it.
func (tx *tx) finishRelation(relation domain.Relation) error {
	if relation.Life == domain.Alive {
		return nil
	}
	occupied, err := tx.exists(`SELECT 1 FROM relation_data INDEXED BY relation_data_by_standing WHERE model = ? AND relation = ? AND standing = ? LIMIT 1`,
		relation.Key.Model, relation.Key.ID, inRelation)
	if err != nil || occupied {
		return err
	}
	return tx.deleteRelation(relation)
}

// deleteRelation also deletes the dying applications that waited only for it.
func (tx *tx) deleteRelation(relation domain.Relation) error {
	err := stderrors.Join(tx.noteRelation(relation), tx.endSecretGrants(relation.Key),
		tx.exec(`DELETE FROM relation WHERE model = ? AND id = ?`, relation.Key.Model, relation.Key.ID))
	if err != nil {
		return err
	}
	if relation.IsPeer() {
		// A refresh may have brought the endpoint back in the meantime.
		if err := tx.addPeerRelations(applicationAt(relation, relation.Ends[0])); err != nil {
			return err
		}
	}
	for _, end := range relation.Ends {
		err = stderrors.Join(err, tx.finishApplication(applicationAt(relation, end)))
	}
	return err
}

// nextSequence gives no number twice, since the last record of each end is never dropped.
func (tx *tx) nextSequence(relation domain.Relation) (next domain.RelationSequence, _ error) {
	for _, end := range relation.Ends {
		latest, err := tx.latestSequence(relation.Key, end.Application)
		if err != nil {
			return 0, err
		}
		next = max(next, latest+1)
	}
	return next, nil
}

// putRelationData saves a record that a unit has changed, and wakes the machines that may read it.
func (tx *tx) putRelationData(relation domain.Relation, data domain.RelationData, by domain.Unit) error {
	tx.noteChange(Applications(relation.Key.Model), UnitsOn(by.MachineKey()))
	// Those that share a principal share its machine.
	if data.Principal == "" {
		_, remote := relation.EndsFor(data.Owner.Application())
		if err := tx.noteDataFor(applicationAt(relation, remote)); err != nil {
			return err
		}
	}
	where := ofApplication
	if _, ofUnit := data.Owner.Unit(); ofUnit {
		where = inRelation
	}
	return tx.put(data, `REPLACE INTO relation_data (model, relation, owner, application, principal, standing, sequence, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		relation.Key.Model, relation.Key.ID, data.Owner, data.Owner.Application(), data.Principal, where, data.Sequence)
}

// noteDataFor wakes the machines of an application's units, whose streams then need to read only relation data.
func (tx *tx) noteDataFor(key domain.ApplicationKey) error {
	return tx.wake(wakeUp{key, relationDataSubject})
}

// pruneDeparted bounds the records of the units that have left one end of a relation. It drops many at
// a time, since each time the agents must be sent all that is left.
func (tx *tx) pruneDeparted(relation domain.Relation, application domain.ApplicationName) error {
	const left = ` FROM relation_data INDEXED BY relation_data_by_standing WHERE model = ?1 AND relation = ?2 AND standing = ?3 AND application = ?4`
	const skippingNewest = `SELECT sequence` + left + ` ORDER BY sequence DESC LIMIT 1 OFFSET ?5`
	key := relation.Key
	if tooMany, err := tx.exists(skippingNewest, key.Model, key.ID, leftRelation, application, domain.MaxDepartedUnits); !tooMany {
		return err
	}
	dropped, err := tx.exists(`DELETE`+left+` AND sequence <= (`+skippingNewest+`) RETURNING 1`,
		key.Model, key.ID, leftRelation, application, domain.KeptDepartedUnits)
	if err != nil || !dropped {
		return err
	}
	relation.Pruned++
	return tx.putRelation(relation)
}

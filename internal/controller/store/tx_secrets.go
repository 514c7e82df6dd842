package store

import (
	"reflect"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file writes secrets, their grants and their readers. The callers have checked who is asking.

// partyColumns returns a party's application and unit number, each nil if it has none.
func partyColumns(party domain.SecretParty) (application, number any) {
	if party != domain.ModelUsers {
		application = party.Application()
	}
	if unit, isUnit := party.Unit(); isUnit {
		number = unit.Number()
	}
	return application, number
}

// addSecret stores a new secret with its first revision. The caller checks its label.
func (tx *tx) addSecret(key domain.SecretKey, owner domain.SecretParty, edit domain.SecretEdit) error {
	if id, err := domain.ParseSecretURI(string(key.ID), key.Model); err != nil || id != key.ID {
		return domain.NotValidf("a secret's id has 20 letters and digits")
	}
	if err := edit.Content.Check(); err != nil {
		return err
	}
	var taken bool
	var owned int
	err := tx.each(into(&taken, &owned), `SELECT EXISTS (SELECT 1 FROM secret WHERE model = ?1 AND id = ?2),
		(SELECT count(*) FROM secret WHERE model = ?1 AND owner = ?3)`, key.Model, key.ID, owner)
	switch {
	case err != nil:
		return err
	case taken:
		return domain.Conflictf("secret %s already exists", key.ID)
	case owned >= domain.MaxOwnedSecrets:
		return domain.NotValidf("the owner has %d secrets, which is the limit; remove one first", owned)
	}
	return tx.editSecret(domain.Secret{Key: key, Owner: owner, Created: tx.now}, edit)
}

// editSecret makes no revision of content that equals the latest. The caller checks the label.
func (tx *tx) editSecret(before domain.Secret, edit domain.SecretEdit) error {
	if err := edit.Check(); err != nil {
		return err
	}
	key := before.Key
	if len(edit.Content) > 0 && len(before.Revisions) > 0 {
		latest, err := tx.SecretContent(key, before.Latest().Number)
		if err != nil {
			return err
		}
		if latest.Equal(edit.Content) {
			edit.Content = nil
		}
	}
	after := before.Edited(edit, tx.now)
	if err := tx.replaceSecret(before, after); err != nil || len(edit.Content) == 0 {
		return err
	}
	if err := before.CheckRoomForRevision(); err != nil {
		return err
	}
	var size int
	if err := tx.each(into(&size), `SELECT coalesce(sum(size), 0) FROM secret WHERE model = ?`, key.Model); err != nil {
		return err
	}
	if size > domain.MaxModelSecretsSize {
		return domain.NotValidf("the model's secrets would take %d bytes, and the limit is %d; remove some, or their old revisions", size, domain.MaxModelSecretsSize)
	}
	return tx.put(edit.Content, `INSERT INTO secret_content (model, secret, revision, record) VALUES (?, ?, ?, ?)`, key.Model, key.ID, after.LastNumber)
}

// removeSecretRevisions removes the whole secret with its last revision.
func (tx *tx) removeSecretRevisions(before domain.Secret, numbers []int) error {
	after := before
	after.Revisions = lists.Filter(before.Revisions, func(revision domain.SecretRevision) bool { return !slices.Contains(numbers, revision.Number) })
	if len(after.Revisions) == 0 {
		return tx.deleteSecret(before)
	}
	return tx.replaceSecret(before, after)
}

// replaceSecret saves a secret in place of what it was, which has no revision if it is new. It
// works out which revisions are unused, and deletes the content of those that have gone.
func (tx *tx) replaceSecret(before, after domain.Secret) error {
	key, latest := after.Key, after.Latest().Number
	tracked, err := records[int](tx.Reader, `SELECT DISTINCT json_quote(revision) FROM secret_reader WHERE model = ? AND secret = ?`, key.Model, key.ID)
	if err != nil {
		return err
	}
	after.Revisions = lists.Map(after.Revisions, func(revision domain.SecretRevision) domain.SecretRevision {
		revision.Unused = revision.Number != latest && !slices.Contains(tracked, revision.Number)
		return revision
	})
	if after.AutoPrune {
		after.Revisions = slices.DeleteFunc(after.Revisions, func(revision domain.SecretRevision) bool { return revision.Unused })
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	for _, revision := range before.Revisions {
		if !after.HasRevision(revision.Number) {
			if err := tx.exec(`DELETE FROM secret_content WHERE model = ? AND secret = ? AND revision = ?`, key.Model, key.ID, revision.Number); err != nil {
				return err
			}
		}
	}
	if len(before.Revisions) > 0 && (before.Latest().Number != latest || before.Label != after.Label) {
		if err := tx.noteSecretReaders(key); err != nil {
			return err
		}
	}
	hooks := after.OwnerHooks()
	if !reflect.DeepEqual(before.OwnerHooks(), hooks) {
		if err := tx.noteSecretParty(key.Model, after.Owner); err != nil {
			return err
		}
	}
	application, number := partyColumns(after.Owner)
	return tx.put(after, `INSERT INTO secret (model, id, owner, application, number, label, latest, size, has_hooks, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET label = excluded.label, latest = excluded.latest, size = excluded.size, has_hooks = excluded.has_hooks, record = excluded.record`,
		key.Model, key.ID, after.Owner, application, number, after.Label, latest, after.Size(), len(hooks) > 0)
}

// withSecret calls change with a secret as it now is, unless it has gone.
func (tx *tx) withSecret(key domain.SecretKey, change func(domain.Secret) error) error {
	secret, err := tx.Secret(key)
	if domain.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return change(secret)
}

// recountSecretReaders follows a change to which revisions are tracked.
func (tx *tx) recountSecretReaders(key domain.SecretKey) error {
	return tx.withSecret(key, func(secret domain.Secret) error { return tx.replaceSecret(secret, secret) })
}

func (tx *tx) deleteSecret(secret domain.Secret) error {
	if err := tx.noteSecretReaders(secret.Key); err != nil {
		return err
	}
	if err := tx.noteSecretParty(secret.Key.Model, secret.Owner); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM secret WHERE model = ? AND id = ?`, secret.Key.Model, secret.Key.ID)
}

// noteSecretReaders wakes the machines of the units that have read a secret.
func (tx *tx) noteSecretReaders(key domain.SecretKey) error {
	machines, err := tx.keys(`SELECT DISTINCT model, machine FROM secret_reader JOIN unit USING (model, application, number)
		WHERE model = ? AND secret = ?`, key.Model, key.ID)
	tx.noteChange(append(lists.Map(machines, UnitsOn), Applications(key.Model))...)
	return err
}

// noteSecretParty wakes the machine of a unit, or of an application's leader.
func (tx *tx) noteSecretParty(model domain.ModelUUID, party domain.SecretParty) error {
	if party == domain.ModelUsers {
		return nil
	}
	name, isUnit := party.Unit()
	if !isUnit {
		application, err := tx.Application(domain.ApplicationKey{Model: model, Name: party.Application()})
		if name = application.Leader; err != nil || name == "" {
			return err
		}
	}
	machines, err := tx.keys(`SELECT model, machine FROM unit WHERE model = ? AND application = ? AND number = ?`, model, name.Application(), name.Number())
	tx.noteChange(append(lists.Map(machines, UnitsOn), Applications(model))...)
	return err
}

func (tx *tx) putSecretReader(unit domain.UnitKey, id domain.SecretID, reader domain.SecretReader) error {
	if err := tx.noteSecretParty(unit.Model, domain.SecretParty(unit.Name)); err != nil {
		return err
	}
	return tx.put(reader, `REPLACE INTO secret_reader (model, secret, unit, application, number, revision, told, label, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		unit.Model, id, unit.Name, unit.Name.Application(), unit.Name.Number(), reader.Revision, reader.Told, reader.Label)
}

// putSecretGrant needs the party and the relation to exist.
func (tx *tx) putSecretGrant(key domain.SecretKey, grant domain.SecretGrant) error {
	application, number := partyColumns(grant.To)
	return tx.put(grant, `INSERT INTO secret_grant (model, secret, party, scope, relation, application, number, record)
		VALUES (?1, ?2, ?3, coalesce(?4, -1), ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING`, key.Model, key.ID, grant.To, grant.Relation, application, number)
}

// deleteSecretGrant ends all of a party's grants if the revocation has no relation. forgetUngrantedReaders must follow.
func (tx *tx) deleteSecretGrant(key domain.SecretKey, revoke domain.SecretGrant) error {
	return tx.exec(`DELETE FROM secret_grant WHERE model = ?1 AND secret = ?2 AND party = ?3 AND (?4 IS NULL OR relation = ?4)`,
		key.Model, key.ID, revoke.To, revoke.Relation)
}

// forgetUngrantedReaders drops the records of the units that may no longer read a secret, so that they keep no revision in use.
func (tx *tx) forgetUngrantedReaders(secret domain.Secret) error {
	key := secret.Key
	if err := tx.noteSecretReaders(key); err != nil {
		return err
	}
	err := tx.exec(`DELETE FROM secret_reader AS r WHERE model = ?1 AND secret = ?2 AND ?3 NOT IN (unit, application)
		AND NOT EXISTS (SELECT 1 FROM secret_grant g WHERE g.model = ?1 AND g.secret = ?2 AND g.party IN (r.unit, r.application))`, key.Model, key.ID, secret.Owner)
	if err != nil {
		return err
	}
	return tx.replaceSecret(secret, secret)
}

// eachSecret calls change with each secret whose id a statement returns, in order of id.
func (tx *tx) eachSecret(model domain.ModelUUID, change func(domain.Secret) error, statement string, args ...any) error {
	ids, err := records[domain.SecretID](tx.Reader, statement, args...)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if err := tx.withSecret(domain.SecretKey{Model: model, ID: id}, change); err != nil {
			return err
		}
	}
	return nil
}

// releaseUnitSecrets precedes a unit's deletion. The foreign keys would delete the same rows, but would tell no other unit.
func (tx *tx) releaseUnitSecrets(unit domain.UnitKey) error {
	err := tx.eachSecret(unit.Model, tx.deleteSecret, `SELECT json_quote(id) FROM secret WHERE model = ? AND owner = ?`, unit.Model, unit.Name)
	if err != nil {
		return err
	}
	recount := func(secret domain.Secret) error { return tx.replaceSecret(secret, secret) }
	return tx.eachSecret(unit.Model, recount, `DELETE FROM secret_reader WHERE model = ? AND unit = ? RETURNING json_quote(secret)`, unit.Model, unit.Name)
}

// endSecretGrants precedes a relation's deletion.
func (tx *tx) endSecretGrants(relation domain.RelationKey) error {
	return tx.eachSecret(relation.Model, tx.forgetUngrantedReaders,
		`DELETE FROM secret_grant WHERE model = ? AND relation = ? RETURNING json_quote(secret)`, relation.Model, relation.ID)
}

package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file checks and makes what a hook did to secrets.

// commitSecrets takes the unit as it was before the commit.
func (tx *tx) commitSecrets(unit domain.Unit, commit domain.HookCommit) error {
	if !succeeded(commit) {
		return nil
	}
	hook := commit.Progress.Secrets.Last
	// A commit with neither a hook nor a failure to skip restates the progress after a
	// restore. That has lost what the hook changed, so the hook is to run again.
	ended := commit.Failure == nil && commit.Progress.Secrets != unit.Progress.Secrets && (commit.Ran != nil || unit.Failure != nil)
	if !ended || hook.Secret.ID == "" {
		return tx.changeSecrets(unit.Key, commit.Changes)
	}
	key := domain.SecretKey{Model: unit.Key.Model, ID: hook.Secret.ID}
	before, err := tx.Secret(key)
	if err != nil && !domain.IsNotFound(err) {
		return err
	}
	if err := tx.changeSecrets(unit.Key, commit.Changes); err != nil {
		return err
	}
	return tx.withSecret(key, func(secret domain.Secret) error {
		if hook.Kind == domain.SecretChanged {
			return tx.recordSecretChanged(unit.Key, secret, hook.Secret.Revision)
		}
		application, err := tx.Application(unit.Key.Application())
		if err != nil {
			return err
		}
		// A hook that lapsed with the lead is the next leader's to run.
		manages := secret.Owner == domain.SecretParty(unit.Key.Name) || application.Leader == unit.Key.Name || commit.Ran != nil
		if !secret.Owner.Includes(unit.Key.Name) || !manages {
			return nil
		}
		// The agent goes by its own clock. If that is ahead, the next hook must not be due by it already.
		now := tx.now
		if commit.Ran != nil && commit.Ran.Since.After(now) && commit.Ran.Since.Year() < lastYear {
			now = commit.Ran.Since.UTC()
		}
		return tx.replaceSecret(secret, secret.AfterOwnerHook(hook, before, now))
	})
}

// lastYear keeps a time that is worked out from an agent's within what JSON can hold.
const lastYear = 9000

func (tx *tx) recordSecretChanged(unit domain.UnitKey, secret domain.Secret, revision int) error {
	reader, err := tx.secretReader(unit, secret.Key.ID)
	if err != nil || reader.Revision == 0 {
		return err
	}
	if reader.Told = revision; reader.Revision == secret.Latest().Number {
		reader.Told = reader.Revision
	}
	return tx.putSecretReader(unit, secret.Key.ID, reader)
}

func (tx *tx) changeSecrets(unit domain.UnitKey, changes domain.UnitChanges) error {
	if changes.Secrets == nil {
		return nil
	}
	if size := changes.Secrets.Size(); size > domain.MaxHookSecretsSize {
		return domain.NotValidf("the hook's secrets take %d bytes, and the limit is %d", size, domain.MaxHookSecretsSize)
	}
	application, err := tx.Application(unit.Application())
	if err != nil {
		return err
	}
	author := secretAuthor{unit: unit, leads: application.Leader == unit.Name && application.LeaderEpoch == changes.LeaderEpoch}
	ids := slices.Sorted(maps.Keys(changes.Secrets.Secrets))
	// Removals make room for additions, and labels may be swapped, so each step is taken for every secret in turn.
	for _, step := range []func(secretAuthor, domain.SecretKey, domain.SecretChange) error{
		tx.removeOwnSecret, tx.writeOwnSecret, tx.trackSecret, tx.checkSecretLabels,
	} {
		for _, id := range ids {
			if err := step(author, domain.SecretKey{Model: unit.Model, ID: id}, changes.Secrets.Secrets[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

// secretAuthor is the unit whose hook is being committed.
type secretAuthor struct {
	unit  domain.UnitKey
	leads bool
}

func (a secretAuthor) checkManages(id domain.SecretID, owner domain.SecretParty) error {
	if !owner.Includes(a.unit.Name) {
		return domain.Forbiddenf("permission denied: unit %s does not own secret %.40q", a.unit.Name, id)
	}
	if _, isUnit := owner.Unit(); !isUnit && !a.leads {
		return domain.Forbiddenf("this unit is not the leader")
	}
	return nil
}

func (tx *tx) removeOwnSecret(author secretAuthor, key domain.SecretKey, change domain.SecretChange) error {
	if !change.Remove && len(change.RemoveRevisions) == 0 {
		return nil
	}
	return tx.withSecret(key, func(secret domain.Secret) error {
		if err := author.checkManages(key.ID, secret.Owner); err != nil {
			return err
		}
		if change.Remove {
			return tx.deleteSecret(secret)
		}
		// The latest waits for the edit, whose new revision keeps the secret from going with it.
		older := slices.DeleteFunc(slices.Clone(change.RemoveRevisions), func(number int) bool { return number == secret.Latest().Number })
		return tx.removeSecretRevisions(secret, older)
	})
}

func (tx *tx) writeOwnSecret(author secretAuthor, key domain.SecretKey, change domain.SecretChange) error {
	if !change.Manages() || change.Remove {
		return nil
	}
	if change.AddFor != "" {
		if err := author.checkManages(key.ID, change.AddFor); err != nil {
			return err
		}
		if err := tx.addSecret(key, change.AddFor, change.Edit); err != nil {
			return err
		}
	} else {
		secret, err := tx.Secret(key)
		if err != nil {
			return err
		}
		if err := author.checkManages(key.ID, secret.Owner); err != nil {
			return err
		}
		if err := tx.editSecret(secret, change.Edit); err != nil {
			return err
		}
	}
	if err := tx.changeSecretGrants(author.unit, key, change); err != nil || len(change.RemoveRevisions) == 0 {
		return err
	}
	return tx.withSecret(key, func(secret domain.Secret) error { return tx.removeSecretRevisions(secret, change.RemoveRevisions) })
}

func (tx *tx) changeSecretGrants(unit domain.UnitKey, key domain.SecretKey, change domain.SecretChange) error {
	for _, revoke := range change.Revoke {
		if err := tx.deleteSecretGrant(key, revoke); err != nil {
			return err
		}
	}
	for _, grant := range change.Grant {
		// The relation or the other unit may have gone while the hook ran, which would have ended the grant.
		if err := tx.grantThroughRelation(unit, key, grant); err != nil && !domain.IsNotFound(err) {
			return err
		}
	}
	if len(change.Revoke) == 0 {
		return nil
	}
	return tx.withSecret(key, tx.forgetUngrantedReaders)
}

func (tx *tx) grantThroughRelation(unit domain.UnitKey, key domain.SecretKey, grant domain.SecretGrant) error {
	if grant.Relation == nil {
		return domain.NotValidf("a charm grants a secret only through a relation")
	}
	relation, err := tx.Relation(domain.RelationKey{Model: unit.Model, ID: *grant.Relation})
	if err != nil {
		return err
	}
	local, remote := relation.EndsFor(unit.Name.Application())
	if local.Application != unit.Name.Application() || remote.Application != grant.To.Application() {
		return domain.Forbiddenf("permission denied: relation %d does not join %s to %.120q", *grant.Relation, unit.Name, grant.To)
	}
	if name, isUnit := grant.To.Unit(); isUnit {
		if _, err := tx.namedUnit(unit.Model, name); err != nil {
			return err
		}
	}
	return tx.putSecretGrant(key, grant)
}

func (tx *tx) trackSecret(author secretAuthor, key domain.SecretKey, change domain.SecretChange) error {
	if !change.Reads() {
		return nil
	}
	if err := domain.CheckSecretLabel(change.ReaderLabel); err != nil {
		return err
	}
	secret, err := tx.ReadableSecret(author.unit, key.ID)
	if domain.IsRefusal(err) {
		return nil
	} else if err != nil {
		return err
	}
	reader, err := tx.secretReader(author.unit, key.ID)
	if err != nil {
		return err
	}
	switch latest := secret.Latest().Number; {
	case change.Track == 0:
	case change.Track == domain.TrackLatest:
		reader.Revision, reader.Told = latest, latest
	case secret.HasRevision(change.Track):
		reader.Revision, reader.Told = change.Track, change.Track
	default:
		// It was removed as unused while the hook ran. secret-changed tells the unit of the one that it gets instead.
		reader.Revision, reader.Told = latest, change.Track
	}
	reader.Label = cmp.Or(change.ReaderLabel, reader.Label)
	if err := tx.putSecretReader(author.unit, key.ID, reader); err != nil {
		return err
	}
	return tx.recountSecretReaders(key)
}

// checkSecretLabels refuses a label by which any one unit would know two secrets.
func (tx *tx) checkSecretLabels(author secretAuthor, key domain.SecretKey, change domain.SecretChange) error {
	check := func(label string, knownTo domain.SecretParty) error {
		if label == "" {
			return nil
		}
		taken, err := tx.exists(`SELECT 1 FROM secret WHERE model = ?1 AND label = ?2 AND id != ?3 AND application = ?4 AND (?5 = ?4 OR owner IN (?4, ?5))
			UNION ALL SELECT 1 FROM secret_reader WHERE model = ?1 AND application = ?4 AND label = ?2 AND secret != ?3 AND ?5 IN (?4, unit)`,
			key.Model, label, key.ID, knownTo.Application(), knownTo)
		if err == nil && taken {
			return domain.Conflictf("secret with label %q already exists", label)
		}
		return err
	}
	if err := check(change.ReaderLabel, domain.SecretParty(author.unit.Name)); err != nil || change.Edit.Label == nil {
		return err
	}
	return tx.withSecret(key, func(secret domain.Secret) error { return check(secret.Label, secret.Owner) })
}

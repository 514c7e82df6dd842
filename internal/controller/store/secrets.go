package store

import (
	"encoding/json"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads the secrets of charms and users. Reader.Secrets is the cluster's own keys.

// Secret finds a secret.
func (r Reader) Secret(key domain.SecretKey) (domain.Secret, error) {
	return workloadRecord[domain.Secret](r, domain.SecretNotFound(key.ID), `SELECT record FROM secret WHERE model = ? AND id = ?`, key.Model, key.ID)
}

// ModelSecrets returns a model's secrets, by id.
func (r Reader) ModelSecrets(model domain.ModelUUID) ([]domain.Secret, error) {
	return workloadRecords[domain.Secret](r, `SELECT record FROM secret WHERE model = ? ORDER BY id`, model)
}

// FindSecret takes a URI, an id, or the name of a user's secret.
func (r Reader) FindSecret(model domain.ModelUUID, text string) (domain.Secret, error) {
	if id, err := domain.ParseSecretURI(text, model); err == nil {
		if secret, err := r.Secret(domain.SecretKey{Model: model, ID: id}); !domain.IsNotFound(err) {
			return secret, err
		}
	}
	return workloadRecord[domain.Secret](r, domain.NotFoundf(`secret %.120q not found; "muster secrets" lists them`, text),
		`SELECT record FROM secret WHERE model = ? AND label = ? AND owner = ?`, model, text, domain.ModelUsers)
}

// SecretContent returns one revision's content. The caller has checked who is asking.
func (r Reader) SecretContent(key domain.SecretKey, revision int) (domain.SecretContent, error) {
	return workloadRecord[domain.SecretContent](r, domain.SecretRevisionNotFound(key.ID, revision),
		`SELECT record FROM secret_content WHERE model = ? AND secret = ? AND revision = ?`, key.Model, key.ID, revision)
}

// SecretGrants returns a secret's grants, in order.
func (r Reader) SecretGrants(key domain.SecretKey) ([]domain.SecretGrant, error) {
	return workloadRecords[domain.SecretGrant](r, `SELECT record FROM secret_grant WHERE model = ? AND secret = ? ORDER BY party, scope`, key.Model, key.ID)
}

// OwnedSecretIDs returns the ids of one owner's secrets, in order.
func (r Reader) OwnedSecretIDs(model domain.ModelUUID, owner domain.SecretParty) ([]domain.SecretID, error) {
	return workloadRecords[domain.SecretID](r, `SELECT json_quote(id) FROM secret WHERE model = ? AND owner = ? ORDER BY id`, model, owner)
}

// ReadableSecret finds a secret, and refuses a unit that neither owns it nor has been granted it.
func (r Reader) ReadableSecret(unit domain.UnitKey, id domain.SecretID) (domain.Secret, error) {
	secret, err := r.Secret(domain.SecretKey{Model: unit.Model, ID: id})
	if err != nil || secret.Owner.Includes(unit.Name) {
		return secret, err
	}
	granted, err := r.exists(`SELECT 1 FROM secret_grant WHERE model = ? AND secret = ? AND party IN (?, ?)`, unit.Model, id, unit.Name, unit.Name.Application())
	if err != nil {
		return domain.Secret{}, err
	}
	if !granted {
		return domain.Secret{}, domain.Forbiddenf("permission denied: secret %s has not been granted to unit %s", id, unit.Name)
	}
	return secret, nil
}

// UnitSecret returns what a unit may know of a secret that it may read.
func (r Reader) UnitSecret(unit domain.UnitKey, id domain.SecretID) (seen domain.UnitSecret, err error) {
	if seen.Secret, err = r.ReadableSecret(unit, id); err != nil {
		return seen, err
	}
	if secret := seen.Secret; secret.Owner.Includes(unit.Name) {
		if seen.Grants, err = r.SecretGrants(secret.Key); err != nil {
			return seen, err
		}
	} else {
		numberOnly := func(revision domain.SecretRevision) domain.SecretRevision {
			return domain.SecretRevision{Number: revision.Number}
		}
		seen.Secret = domain.Secret{Key: secret.Key, Owner: secret.Owner, Revisions: lists.Map(secret.Revisions, numberOnly)}
	}
	seen.Reader, err = r.secretReader(unit, id)
	return seen, err
}

// secretReader is zero for a unit that has not read the secret.
func (r Reader) secretReader(unit domain.UnitKey, id domain.SecretID) (domain.SecretReader, error) {
	return record[domain.SecretReader](r, nil, `SELECT record FROM secret_reader WHERE model = ? AND secret = ? AND unit = ?`, unit.Model, id, unit.Name)
}

// LabelledSecret finds the secret that a unit, or its application, has given a label.
func (r Reader) LabelledSecret(unit domain.UnitKey, label string) (domain.SecretID, error) {
	return workloadRecord[domain.SecretID](r, domain.NotFoundf("secret with label %.120q not found", label),
		`SELECT json_quote(id) FROM secret WHERE model = ?1 AND label = ?2 AND owner IN (?3, ?4)
		UNION SELECT json_quote(secret) FROM secret_reader WHERE model = ?1 AND label = ?2 AND unit = ?3`,
		unit.Model, label, unit.Name, unit.Name.Application())
}

// SecretHooks returns the secret hooks that some units of one model, and their applications, have yet to run.
func (r Reader) SecretHooks(units []domain.Unit) (domain.SecretHooks, error) {
	if len(units) == 0 {
		return nil, nil
	}
	model := units[0].Key.Model
	if hasSecrets, err := r.exists(`SELECT 1 FROM secret WHERE model = ? LIMIT 1`, model); !hasSecrets {
		return nil, err
	}
	var parties []string
	for _, unit := range units {
		parties = append(parties, string(unit.Key.Name), string(unit.Key.Name.Application()))
	}
	slices.Sort(parties)
	names, err := json.Marshal(slices.Compact(parties))
	if err != nil {
		return nil, err
	}
	type change struct {
		Unit  domain.SecretParty `json:"unit"`
		Event domain.SecretEvent `json:"event"`
	}
	changes, err := records[change](r, `SELECT json_object('unit', r.unit, 'event', json_object('id', s.id, 'revision', s.latest,
			'label', CASE WHEN r.label = '' AND s.owner IN (r.unit, r.application) THEN s.label ELSE r.label END))
		FROM secret_reader r INDEXED BY secret_reader_by_name JOIN secret s ON s.model = r.model AND s.id = r.secret
		WHERE r.model = ? AND r.unit IN (SELECT value FROM json_each(?)) AND r.revision > 0 AND r.told != s.latest ORDER BY s.id`, model, string(names))
	if err != nil {
		return nil, err
	}
	owned, err := records[domain.Secret](r, `SELECT record FROM secret INDEXED BY secret_by_owner
		WHERE model = ? AND owner IN (SELECT value FROM json_each(?)) AND has_hooks = 1 ORDER BY id`, model, string(names))
	hooks := domain.SecretHooks{}
	for _, c := range changes {
		hooks[c.Unit] = append(hooks[c.Unit], domain.SecretHook{Hook: domain.Hook{Kind: domain.SecretChanged, Secret: c.Event}})
	}
	for _, secret := range owned {
		hooks[secret.Owner] = append(hooks[secret.Owner], secret.OwnerHooks()...)
	}
	return hooks, err
}

// addSecretHooks fills in some contexts' SecretHooks. Their units may be of several models.
func (r Reader) addSecretHooks(contexts []domain.UnitContext, units []domain.Unit) error {
	hooksIn := once(func(model domain.ModelUUID) (domain.SecretHooks, error) {
		return r.SecretHooks(lists.Filter(units, func(unit domain.Unit) bool { return unit.Key.Model == model }))
	})
	for i, unit := range units {
		var err error
		if contexts[i].SecretHooks, err = hooksIn(unit.Key.Model); err != nil {
			return err
		}
	}
	return nil
}

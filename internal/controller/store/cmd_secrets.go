package store

import (
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

// The commands of this file are users', about users' secrets. Each names one as Reader.FindSecret
// does, and returns its id. Neither a result nor an audit entry has content.

// AddSecret adds a secret, which no application may read until it is granted.
type AddSecret struct {
	Key         domain.SecretKey     `json:"key"`
	Name        string               `json:"name"`
	Description string               `json:"description,omitempty"`
	Content     domain.SecretContent `json:"content"`
}

// UpdateSecret changes a secret. A nil field is unchanged.
type UpdateSecret struct {
	Model       domain.ModelUUID     `json:"model"`
	Secret      string               `json:"secret"`
	Name        *string              `json:"name,omitzero"`
	Description *string              `json:"description,omitzero"`
	Content     domain.SecretContent `json:"content,omitempty"`
	AutoPrune   *bool                `json:"auto-prune,omitzero"`
}

// RemoveSecret removes a secret, or one revision. A secret goes with its last revision.
type RemoveSecret struct {
	Model  domain.ModelUUID `json:"model"`
	Secret string           `json:"secret"`
	// Revision is 0 for all.
	Revision int `json:"revision,omitempty"`
}

// GrantSecret lets applications read a secret, or stops them.
type GrantSecret struct {
	Model        domain.ModelUUID         `json:"model"`
	Secret       string                   `json:"secret"`
	Applications []domain.ApplicationName `json:"applications"`
	Revoke       bool                     `json:"revoke,omitempty"`
}

func (tx *tx) usersSecret(model domain.ModelUUID, text string) (domain.Secret, error) {
	secret, err := tx.FindSecret(model, text)
	if err == nil && secret.Owner != domain.ModelUsers {
		return secret, domain.Forbiddenf("secret %s belongs to %s, and only its charm may change it", secret.Key.ID, secret.Owner)
	}
	return secret, err
}

func (tx *tx) checkSecretName(key domain.SecretKey, name string) error {
	if name == "" || strings.HasPrefix(name, "secret:") {
		return domain.NotValidf(`a secret needs a name, which must not start with "secret:"`)
	}
	taken, err := tx.exists(`SELECT 1 FROM secret WHERE model = ? AND label = ? AND owner = ? AND id != ?`, key.Model, name, domain.ModelUsers, key.ID)
	if err == nil && taken {
		return domain.Conflictf("secret with name %q already exists; choose another name, or change that one with muster update-secret", name)
	}
	return err
}

func (c AddSecret) apply(tx *tx) (domain.SecretID, error) {
	if _, err := tx.openModel(c.Key.Model); err != nil {
		return "", err
	}
	if err := tx.checkSecretName(c.Key, c.Name); err != nil {
		return "", err
	}
	return c.Key.ID, tx.addSecret(c.Key, domain.ModelUsers, domain.SecretEdit{Content: c.Content, Label: &c.Name, Description: &c.Description})
}

func (c UpdateSecret) apply(tx *tx) (domain.SecretID, error) {
	secret, err := tx.usersSecret(c.Model, c.Secret)
	if err == nil && c.Name != nil {
		err = tx.checkSecretName(secret.Key, *c.Name)
	}
	if err == nil && c.AutoPrune != nil {
		// It comes first, to make room for the new revision.
		pruned := secret
		pruned.AutoPrune = *c.AutoPrune
		err = tx.replaceSecret(secret, pruned)
	}
	if err != nil {
		return "", err
	}
	return secret.Key.ID, tx.withSecret(secret.Key, func(secret domain.Secret) error {
		return tx.editSecret(secret, domain.SecretEdit{Content: c.Content, Label: c.Name, Description: c.Description})
	})
}

func (c RemoveSecret) apply(tx *tx) (domain.SecretID, error) {
	switch secret, err := tx.usersSecret(c.Model, c.Secret); {
	case err != nil:
		return "", err
	case c.Revision == 0:
		return secret.Key.ID, tx.deleteSecret(secret)
	case !secret.HasRevision(c.Revision):
		return "", domain.SecretRevisionNotFound(secret.Key.ID, c.Revision)
	default:
		return secret.Key.ID, tx.removeSecretRevisions(secret, []int{c.Revision})
	}
}

func (c GrantSecret) apply(tx *tx) (domain.SecretID, error) {
	secret, err := tx.usersSecret(c.Model, c.Secret)
	if err != nil {
		return "", err
	}
	change := tx.putSecretGrant
	if c.Revoke {
		change = tx.deleteSecretGrant
	}
	for _, name := range c.Applications {
		if _, err := tx.Application(domain.ApplicationKey{Model: c.Model, Name: name}); err != nil {
			return "", err
		}
		if err := change(secret.Key, domain.SecretGrant{To: domain.SecretParty(name)}); err != nil {
			return "", err
		}
	}
	return secret.Key.ID, tx.forgetUngrantedReaders(secret)
}

func (c AddSecret) audit(id domain.SecretID, _ int) AuditAction {
	return AuditAction{Action: "add-secret", Model: c.Key.Model, Details: details("secret", c.Name, "id", string(id))}
}

func (c UpdateSecret) audit(id domain.SecretID, _ int) AuditAction {
	shown := details("secret", c.Secret, "id", string(id), "new-content", ifSet(len(c.Content) > 0), "new-info", ifSet(c.Description != nil), "auto-prune", ifGiven(c.AutoPrune))
	if c.Name != nil {
		shown["name"] = *c.Name
	}
	return AuditAction{Action: "update-secret", Model: c.Model, Details: shown}
}

func (c RemoveSecret) audit(id domain.SecretID, _ int) AuditAction {
	shown := details("secret", c.Secret, "id", string(id))
	if c.Revision != 0 {
		shown["revision"] = strconv.Itoa(c.Revision)
	}
	return AuditAction{Action: "remove-secret", Model: c.Model, Details: shown}
}

func (c GrantSecret) audit(id domain.SecretID, _ int) AuditAction {
	action := AuditAction{Action: "grant-secret", Model: c.Model, Applications: c.Applications, Details: details("secret", c.Secret, "id", string(id))}
	if c.Revoke {
		action.Action = "revoke-secret"
	}
	return action
}

package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file keeps track of which models have had the cloud's credential, and so can have no writers.

// CheckMayGiveCredential refuses a model whose writers could take the cloud's credential from any of its units.
func (r Reader) CheckMayGiveCredential(model domain.Model) error {
	return r.checkNoWriters(model, "the cloud's credential")
}

// NoteCredentialGiven records that a model's machine is about to have a credential of
// the cloud. The model can have no writers for as long as the cluster uses that one.
type NoteCredentialGiven struct {
	Model      domain.ModelUUID `json:"model"`
	Credential domain.Digest    `json:"credential"`
}

func (c NoteCredentialGiven) apply(tx *tx) (Done, error) {
	info, err := tx.ModelContext(c.Model)
	if err == nil {
		err = tx.CheckMayGiveCredential(info.Model)
	}
	if err != nil || c.Credential != domain.CredentialDigest(info.Cloud.Spec.Credential) {
		return Done{}, err
	}
	info.Model.GivenCredential = c.Credential
	return Done{}, tx.putModel(info.Model)
}

// checkCredentialUnread refuses a model whose machines hold the cloud's present credential, or may.
func checkCredentialUnread(info ModelContext) error {
	switch model, present := info.Model, domain.CredentialDigest(info.Cloud.Spec.Credential); {
	case present == "":
		return nil
	case model.GivenCredential == present:
		return domain.Conflictf(`a trusted application of model %q has read the cloud's credential, or could have before a restore or recovery, and a writer could take it from its machine; `+
			`use another model, or first withdraw the trust and replace the credential with "muster update-credential"`, model.Name)
	case model.CredentialInDoubt:
		// A new credential does not end the doubt: it may be one that the lost changes had set, and a unit had read.
		return domain.Conflictf(`a restore or recovery may have lost the record that a unit of model %q read the cloud's credential, which a writer could take from its machine; `+
			`if an application there was trusted in the time that was lost, first give the cloud a new credential with "muster update-credential"; `+
			`then, or if none was, have a superuser repeat this grant with --force`, model.Name)
	}
	return nil
}

// doubtCredentialReads allows for the changes that a new generation has lost. In those, an application
// of any model may have been trusted, and one that was already trusted needed nobody's leave to read.
func (tx *tx) doubtCredentialReads() error {
	if !tx.atFormat(2) {
		return nil
	}
	models, err := tx.Models()
	if err != nil {
		return err
	}
	for _, model := range models {
		cloud, err := tx.Cloud(model.Cloud)
		if err != nil {
			return err
		}
		applications, err := tx.Applications(model.UUID)
		if err != nil {
			return err
		}
		writers, err := tx.Writers(model.UUID)
		if err != nil {
			return err
		}
		if len(writers) == 0 && slices.ContainsFunc(applications, func(a domain.Application) bool { return a.Trusted }) {
			model.GivenCredential = domain.CredentialDigest(cloud.Spec.Credential)
		}
		model.CredentialInDoubt = true
		if err := tx.putModel(model); err != nil {
			return err
		}
	}
	return nil
}

// clearCredentialDoubt takes the word of a superuser, since only they can have trusted an application.
func (tx *tx) clearCredentialDoubt(model *domain.Model) error {
	if err := tx.checkSuperuser("grant with --force"); err != nil {
		return err
	}
	model.CredentialInDoubt = false
	return tx.putModel(*model)
}

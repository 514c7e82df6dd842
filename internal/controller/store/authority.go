package store

import (
	"cmp"
	"crypto/x509"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// This file reads which CAs are in use, and who has yet to move to the newest.

const rotationRecord singleton = "ca-rotation"

const rotationFormat = 2

// ErrRetiredCA refuses a certificate of a CA that has been replaced.
const ErrRetiredCA = errors.ConstError("the certificate is from a CA that rotate-ca has replaced")

// Rotation returns the latest rotation of the CA, which is zero if there has been none.
func (r Reader) Rotation() (domain.CARotation, error) {
	return readSingleton[domain.CARotation](r, rotationRecord)
}

// RotationProgress returns the latest rotation, with whom it waits for and whom it has left behind.
func (r Reader) RotationProgress() (progress domain.RotationProgress, err error) {
	if progress.CARotation, err = r.Rotation(); err != nil {
		return progress, err
	}
	if progress.UnderWay() {
		if progress.Awaited, err = r.Holders(domain.HolderAwaited); err != nil {
			return progress, err
		}
	}
	left, err := r.Holders(domain.HolderLeft)
	if err != nil {
		return progress, err
	}
	for _, holder := range left {
		if in, err := r.hasOtherWayIn(holder.Holder); err != nil {
			return progress, err
		} else if !in {
			progress.Left = append(progress.Left, holder)
		}
	}
	return progress, nil
}

// hasOtherWayIn reports whether a holder is a user with a certificate that is not left behind. After a restore the admin has several.
func (r Reader) hasOtherWayIn(holder domain.Holder) (bool, error) {
	if !holder.IsUser() {
		return false, nil
	}
	user, err := r.User(holder.User)
	if err != nil {
		return false, err
	}
	for _, credential := range user.Credentials {
		if state, err := r.HolderState(domain.UserHolder(credential)); err != nil || state != domain.HolderLeft {
			return err == nil, err
		}
	}
	return false, nil
}

// Signer returns the secrets with which to issue a certificate now. member is set for a controller's.
func (r Reader) Signer(member domain.MemberID) (domain.Secrets, error) {
	rotation, err := r.Rotation()
	if err != nil {
		return domain.Secrets{}, err
	}
	secrets, err := r.Secrets()
	if rotation.Issuer(member != "") == rotation.To {
		secrets = secrets.Newest()
	}
	return secrets, err
}

// HolderState returns how far a machine or a user has come. It is "" for one that no rotation has to move.
// There must have been a rotation.
func (r Reader) HolderState(id domain.HolderID) (domain.HolderState, error) {
	holder, err := r.caHolder(id)
	return holder.State, err
}

func (r Reader) caHolder(id domain.HolderID) (domain.Holder, error) {
	return record[domain.Holder](r, nil, `SELECT record FROM ca_holder WHERE id = ?`, id)
}

// Holders returns the machines and then the users that are in a state, and still in the cluster.
func (r Reader) Holders(state domain.HolderState) ([]domain.NamedHolder, error) {
	if rotation, err := r.Rotation(); err != nil || rotation.Phase == "" {
		return nil, err
	}
	holders, err := records[domain.Holder](r, `SELECT record FROM ca_holder WHERE state = ? ORDER BY id`, state)
	if err != nil {
		return nil, err
	}
	return r.nameHolders(holders)
}

func (r Reader) nameHolders(holders []domain.Holder) (named []domain.NamedHolder, _ error) {
	if len(holders) == 0 {
		return nil, nil
	}
	models, err := r.Models()
	if err != nil {
		return nil, err
	}
	names := map[domain.ModelUUID]string{}
	for _, model := range models {
		names[model.UUID] = model.Name
	}
	for _, holder := range holders {
		var machine domain.Machine
		if holder.IsUser() {
			var user domain.User
			if user, err = r.User(holder.User); err == nil && !slices.Contains(everyCredential(user), holder.Credential) {
				continue
			}
		} else {
			machine, _, err = r.Holder(holder.Claim)
		}
		if domain.IsRefusal(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		named = append(named, domain.NamedHolder{Holder: holder, Model: names[holder.Machine.Model], Started: machine.Started(), Member: machine.Member()})
	}
	slices.SortFunc(named, func(a, b domain.NamedHolder) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Model, b.Model), a.Machine.ID.Compare(b.Machine.ID))
	})
	return named, nil
}

func everyCredential(user domain.User) []domain.CredentialID {
	if user.Suspension == nil {
		return user.Credentials
	}
	return slices.Concat(user.Credentials, user.Suspension.Credentials)
}

// KeyOf returns the digest of the key that a machine or a user was certified with, or "" if that is not on record.
func (r Reader) KeyOf(holder domain.Holder) (domain.Digest, error) {
	if holder.IsUser() {
		if invitation, err := r.Invitation(holder.User); err != nil || invitation.Credential == holder.Credential {
			return invitation.KeyDigest, err
		}
	} else if attempt, err := r.attemptOrZero(holder.Claim); err != nil || attempt.KeyDigest != "" {
		return attempt.KeyDigest, err
	}
	if known, err := r.HasFormat(rotationFormat); err != nil || !known {
		return "", err
	}
	return record[domain.Digest](r, nil, `SELECT record FROM holder_key WHERE id = ?`, holder.ID())
}

// CheckIssuer judges a verified certificate by its CA. It refuses one of a retired CA. Whoever
// has stolen the CA that is being replaced can forge any certificate, but has only their own
// keys. So that CA's word counts for nothing: the key must be the one on record.
func (r Reader) CheckIssuer(certificate *x509.Certificate) error {
	rotation, err := r.Rotation()
	switch issuer := pki.IssuerOf(certificate); {
	case err != nil:
		return err
	case rotation.HasRetired(issuer):
		return ErrRetiredCA
	case !rotation.UnderWay() || issuer != rotation.From:
		return nil
	}
	who, err := pki.IdentityOf(certificate)
	if err != nil {
		return domain.Forbiddenf("%v", err)
	}
	holder := who.Holder()
	key, err := r.KeyOf(holder)
	if err != nil {
		return err
	}
	state, err := r.HolderState(holder.ID())
	if err != nil {
		return err
	}
	shown, err := pki.KeyDigest(certificate.PublicKey)
	switch {
	case state == domain.HolderLeft:
		return domain.Forbiddenf(`rotate-ca has left this certificate behind; "muster doctor" tells an admin how to let it back in`)
	case err != nil || shown != key || who.IsUser() && (who.IsMachine() || who.Member != ""):
		return errNotAsIssued()
	case who.IsUser():
		return nil
	}
	return r.checkMachineIdentity(who)
}

func errNotAsIssued() error {
	return domain.Forbiddenf("the CA is being replaced, and the cluster has no record of issuing this certificate")
}

// checkMachineIdentity keeps one machine's key from passing for another machine, or for a controller.
func (r Reader) checkMachineIdentity(who pki.Identity) error {
	machine, _, err := r.Holder(who.Claim)
	if err != nil {
		return err
	}
	cluster, err := r.Cluster()
	if err != nil {
		return err
	}
	retired, err := r.Retired(who.Member)
	// The raft port refuses a member that is retired, or of another generation.
	harmlessMember := who.Member == "" || who.Member == machine.Member() || retired || who.Generation < cluster.Generation
	if err == nil && (who.Machine != machine.Key || !harmlessMember) {
		return errNotAsIssued()
	}
	return err
}

// TakesOldToken reports whether an attempt may join with a token of the key that is being
// replaced. Only one that was under way when the rotation began can have been given one.
func (r Reader) TakesOldToken(claim plugins.Claim) (bool, error) {
	if rotation, err := r.Rotation(); err != nil || !rotation.UnderWay() {
		return false, err
	}
	state, err := r.HolderState(domain.MachineHolder(claim))
	return state == domain.HolderAwaited, err
}

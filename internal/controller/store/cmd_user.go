package store

import (
	stderrors "errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Users returns every user, by name.
func (r Reader) Users() ([]domain.User, error) {
	return records[domain.User](r, `SELECT record FROM user ORDER BY name`)
}

// Invitation returns a user's latest invitation, which is zero if there is none.
func (r Reader) Invitation(user domain.UserName) (domain.Invitation, error) {
	return record[domain.Invitation](r, nil, `SELECT record FROM invitation WHERE user = ?`, user)
}

func (tx *tx) putInvitation(invitation domain.Invitation) error {
	return tx.put(invitation, `REPLACE INTO invitation (user, record) VALUES (?, ?)`, invitation.User)
}

// invite leaves a user with no certificate, and with this invitation alone. That
// ends a suspension, and what it held never comes back.
func (tx *tx) invite(invitation domain.Invitation, access domain.Access, grants domain.Grants) (domain.Invitation, error) {
	return invitation, stderrors.Join(tx.putUser(domain.User{Name: invitation.User, Access: access, Grants: grants}), tx.putInvitation(invitation))
}

// revocableUser finds a user, and refuses to take away the certificates of the only admin who has any.
func (tx *tx) revocableUser(name domain.UserName) (domain.User, error) {
	canAdminister := func(user domain.User) bool { return user.Access == domain.Superuser && len(user.Credentials) > 0 }
	user, err := tx.User(name)
	if err != nil || !canAdminister(user) {
		return user, err
	}
	users, err := tx.Users()
	if err == nil && len(lists.Filter(users, canAdminister)) == 1 {
		err = domain.Conflictf("%q is the last admin; first add another, and have them register", name)
	}
	return user, err
}

// AddUser makes a user, who has yet to register. Like the other commands that
// invite, it returns the invitation, so that a repeat gets the first one's.
type AddUser struct {
	domain.Invitation
	Access domain.Access `json:"access"`
}

func (c AddUser) apply(tx *tx) (domain.Invitation, error) {
	switch _, err := tx.User(c.User); {
	case err == nil:
		return c.Invitation, domain.Conflictf("user %q exists already; reset-user gives them a new token", c.User)
	case !domain.IsNotFound(err):
		return c.Invitation, err
	}
	return tx.invite(c.Invitation, c.Access, nil)
}

// ResetUser revokes a user's certificates and token, and invites them again.
type ResetUser struct {
	domain.Invitation
}

func (c ResetUser) apply(tx *tx) (domain.Invitation, error) {
	user, err := tx.revocableUser(c.User)
	if err != nil {
		return c.Invitation, err
	}
	if user.Suspension != nil {
		// Any of them may have been revoked since the backup.
		user.Grants = nil
	}
	return tx.invite(c.Invitation, user.Access, user.Grants)
}

// RescueAdmin is ResetUser for root on a controller. The user becomes an admin,
// and need not have existed.
type RescueAdmin struct {
	domain.Invitation
}

func (c RescueAdmin) apply(tx *tx) (domain.Invitation, error) {
	return tx.invite(c.Invitation, domain.Superuser, nil)
}

// RegisterUser spends an invitation on one key. It is safe to repeat.
type RegisterUser struct {
	User       domain.UserName     `json:"user"`
	Credential domain.CredentialID `json:"credential"`
	KeyDigest  domain.Digest       `json:"key"`
}

func (c RegisterUser) apply(tx *tx) (Done, error) {
	invitation, err := tx.Invitation(c.User)
	if err != nil {
		return Done{}, err
	}
	if spent, err := invitation.SpentOn(c.Credential, c.KeyDigest); spent || err != nil {
		return Done{}, err
	}
	user, err := tx.User(c.User)
	if err != nil {
		return Done{}, err
	}
	if err := user.CheckMayRegister(); err != nil {
		return Done{}, err
	}
	invitation.KeyDigest, user.Credentials = c.KeyDigest, append(user.Credentials, c.Credential)
	return Done{}, stderrors.Join(tx.putInvitation(invitation), tx.putUser(user))
}

// RemoveUser deletes a user, and the SSH keys that are theirs alone. Credential
// ids are random, so a later user of the same name has none of this one's.
type RemoveUser struct {
	User domain.UserName `json:"user"`
}

func (c RemoveUser) apply(tx *tx) (UserRemoval, error) {
	if _, err := tx.revocableUser(c.User); err != nil {
		return UserRemoval{}, err
	}
	keys, err := tx.deleteUser(c.User)
	return UserRemoval{Keys: keys}, err
}

// UserRemoval is what RemoveUser did.
type UserRemoval struct {
	// Keys are the SSH keys that went with the user.
	Keys []domain.UserKey `json:"keys,omitempty"`
}

// deleteUser returns the SSH keys that went with the user.
func (tx *tx) deleteUser(name domain.UserName) ([]domain.UserKey, error) {
	_, removed, err := tx.takeKeysOf(name)
	if err != nil {
		return nil, err
	}
	tx.noteChange(Settings())
	if err := tx.exec(`DELETE FROM invitation WHERE user = ?`, name); err != nil {
		return nil, err
	}
	return removed, tx.exec(`DELETE FROM user WHERE name = ?`, name)
}

package store

import "github.com/muster-ha/muster/internal/core/domain"

// suspendUsers sets aside every user's certificates and SSH keys, and stops their
// tokens. The admin keeps their SSH keys, since a restore is about to let them in.
// Format 1 has no suspension.
func (tx *tx) suspendUsers() error {
	if !tx.atFormat(2) {
		return nil
	}
	users, err := tx.Users()
	if err != nil {
		return err
	}
	for _, user := range users {
		if user.Suspension == nil {
			user.Suspension = &domain.Suspension{}
		}
		user.Suspension.Credentials, user.Credentials = append(user.Suspension.Credentials, user.Credentials...), nil
		if user.Name != domain.AdminUser {
			owned, _, err := tx.takeKeysOf(user.Name)
			if err != nil {
				return err
			}
			user.Suspension.SSHKeys = append(user.Suspension.SSHKeys, owned...)
		}
		if err := tx.putUser(user); err != nil {
			return err
		}
	}
	return nil
}

// EnableUser gives a user back all that a restore suspended.
type EnableUser struct {
	User domain.UserName `json:"user"`
}

// Enabled is what EnableUser did.
type Enabled struct {
	WasSuspended bool `json:"was-suspended,omitempty"`
	// Keys are the SSH keys that came back.
	Keys []domain.UserKey `json:"keys,omitempty"`
}

func (c EnableUser) apply(tx *tx) (Enabled, error) {
	user, err := tx.User(c.User)
	if err != nil || user.Suspension == nil {
		return Enabled{}, err
	}
	keys, err := tx.giveKeysBack(c.User, user.Suspension.SSHKeys)
	if err != nil {
		return Enabled{}, err
	}
	user.Credentials, user.Suspension = append(user.Credentials, user.Suspension.Credentials...), nil
	return Enabled{WasSuspended: true, Keys: keys}, tx.putUser(user)
}

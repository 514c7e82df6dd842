package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// ChangeModelAccess grants a user a level of access to a model, or revokes it and those above it.
type ChangeModelAccess struct {
	User   domain.UserName    `json:"user"`
	Model  domain.ModelUUID   `json:"model"`
	Access domain.ModelAccess `json:"access"`
	Revoke bool               `json:"revoke,omitempty"`
	// Force clears the model's CredentialInDoubt, as part of a grant of write.
	Force bool `json:"force,omitempty"`
}

// AccessChange is what a grant or a revocation did.
type AccessChange struct {
	Changed bool `json:"changed,omitempty"`
	// Access and Granted are what the user has now, on the controller and on the command's model.
	Access  domain.Access      `json:"access"`
	Granted domain.ModelAccess `json:"granted,omitempty"`
	// Keys are the SSH keys that went with the right to write.
	Keys []domain.UserKey `json:"keys,omitempty"`
}

func (c ChangeModelAccess) apply(tx *tx) (done AccessChange, err error) {
	user, err := tx.User(c.User)
	if err != nil {
		return done, err
	}
	info, err := tx.ModelContext(c.Model)
	if err != nil {
		return done, err
	}
	before, couldWrite := user.Grants[c.Model], user.AccessTo(c.Model).Includes(domain.ModelWrite)
	done = AccessChange{Access: user.Access, Granted: before.With(c.Access)}
	if c.Revoke {
		done.Granted = before.Without(c.Access)
	}
	if done.Changed = done.Granted != before; !done.Changed {
		return done, c.checkRevocable(user, info.Model)
	}
	if !c.Revoke && c.Access.Includes(domain.ModelWrite) {
		if c.Force && info.Model.CredentialInDoubt {
			if err := tx.clearCredentialDoubt(&info.Model); err != nil {
				return done, err
			}
		}
		if err := tx.checkMayHaveWriters(info); err != nil {
			return done, err
		}
	}
	if user.Grants == nil {
		user.Grants = domain.Grants{}
	}
	if user.Grants[c.Model] = done.Granted; done.Granted == "" {
		delete(user.Grants, c.Model)
	}
	lost := couldWrite && !user.AccessTo(c.Model).Includes(domain.ModelWrite)
	done.Keys, err = tx.putWithoutKeys(user, func(list domain.ModelUUID) bool { return lost && list == c.Model })
	return done, err
}

// checkRevocable keeps an operator from believing that access has gone which was never a grant.
func (c ChangeModelAccess) checkRevocable(user domain.User, model domain.Model) error {
	if !c.Revoke || !user.Access.InEveryModel().Includes(c.Access) {
		return nil
	}
	revoke := "superuser"
	if user.Access == domain.ReadOnly {
		revoke = "read --all-models"
	}
	return domain.Conflictf(`user %q has %s access to the whole controller, which covers model %q; run "muster revoke %[1]s %[4]s", and grant the models that they are to keep`,
		user.Name, user.Access, model.Name, revoke)
}

// ChangeAccess grants a user a level of access to the whole controller, or revokes it. As in Juju,
// a revocation leaves only the user's grants, and revoking the lowest level takes those too.
type ChangeAccess struct {
	User   domain.UserName `json:"user"`
	Access domain.Access   `json:"access"`
	Revoke bool            `json:"revoke,omitempty"`
}

func (c ChangeAccess) apply(tx *tx) (done AccessChange, err error) {
	before, err := tx.User(c.User)
	if err != nil {
		return done, err
	}
	user := before
	switch has := before.Access.Includes(c.Access); {
	case !c.Revoke && !has:
		user.Access = c.Access
	case c.Revoke && has:
		if _, err := tx.revocableUser(c.User); err != nil {
			return done, err
		}
		if user.Access = domain.NoAccess; c.Access == domain.NoAccess {
			user.Grants = nil
		}
		if before.Access == domain.Superuser {
			if err := tx.checkMayKeepGrants(user); err != nil {
				return done, err
			}
		}
	}
	done = AccessChange{Access: user.Access, Changed: user.Access != before.Access || len(user.Grants) != len(before.Grants)}
	if !done.Changed {
		return done, nil
	}
	done.Keys, err = tx.putWithoutKeys(user, func(list domain.ModelUUID) bool {
		return before.AccessTo(list).Includes(domain.ModelWrite) && !user.AccessTo(list).Includes(domain.ModelWrite)
	})
	return done, err
}

// putWithoutKeys saves a user, and takes their SSH keys out of some lists, since a key is
// root on the machines. It returns the keys that have gone. The list "" is the model defaults.
func (tx *tx) putWithoutKeys(user domain.User, from func(list domain.ModelUUID) bool) ([]domain.UserKey, error) {
	_, removed, err := tx.takeKeysFrom(user.Name, from)
	if err != nil {
		return nil, err
	}
	if held := user.Suspension; held != nil {
		held.SSHKeys = slices.DeleteFunc(held.SSHKeys, func(key domain.UserKey) bool { return from(key.Model) })
	}
	return removed, tx.putUser(user)
}

// deleteGrantsOn is for a model that has gone.
func (tx *tx) deleteGrantsOn(model domain.ModelUUID) error {
	users, err := tx.Users()
	for _, user := range users {
		if user.Grants[model] == "" {
			continue
		}
		delete(user.Grants, model)
		if err := tx.putUser(user); err != nil {
			return err
		}
	}
	return err
}

func (c ChangeModelAccess) audit(done AccessChange, _ int) AuditAction {
	action := accessAction(c.User, string(c.Access), c.Revoke, done)
	action.Model = c.Model
	if c.Force {
		action.Details["force"] = "true"
	}
	return action
}

func (c ChangeAccess) audit(done AccessChange, _ int) AuditAction {
	return accessAction(c.User, string(c.Access), c.Revoke, done)
}

func accessAction(user domain.UserName, access string, revoke bool, done AccessChange) AuditAction {
	action := AuditAction{Action: "grant", Details: details("name", string(user), "access", access, "removed-keys", userFingerprints(done.Keys))}
	if revoke {
		action.Action = "revoke"
	}
	return action
}

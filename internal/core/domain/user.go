package domain

import (
	"regexp"
	"slices"
	"time"
)

// ReadOnly may look at everything but secrets, and change nothing.
const ReadOnly Access = "read"

var userNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// ParseUserName checks a user's name that came from outside.
func ParseUserName(text string) (UserName, error) {
	if !userNamePattern.MatchString(text) {
		return "", NotValidf(`user name %q is not valid: use up to 63 lowercase letters, digits, ".", "_" and "-", starting with a letter or digit`, text)
	}
	return UserName(text), nil
}

// RootOn is whom the audit log names for what root does on a controller. No
// user can have such a name.
func RootOn(machine MachineID) UserName { return UserName("root@machine-" + machine) }

// Suspension is what a user had in a backup. Any of it may have been revoked
// since, so after a restore it waits for an admin, and so does the user's token.
type Suspension struct {
	Credentials []CredentialID `json:"credentials,omitempty"`
	SSHKeys     []UserKey      `json:"ssh-keys,omitempty"`
}

// CheckCredential refuses a certificate that is not, or not yet again, the user's.
func (u User) CheckCredential(name UserName, credential CredentialID) error {
	switch {
	case slices.Contains(u.Credentials, credential):
		return nil
	case u.Suspension != nil && slices.Contains(u.Suspension.Credentials, credential):
		return u.suspended("certificate")
	default:
		return Forbiddenf("the certificate of user %q has been revoked", name)
	}
}

// CheckMayRegister refuses the token of a user who is suspended.
func (u User) CheckMayRegister() error {
	if u.Suspension != nil {
		return u.suspended("token")
	}
	return nil
}

func (u User) suspended(what string) error {
	return Forbiddenf(`this %s of user %q is suspended, because the controller was restored from a backup; `+
		`an admin lets it in again with "muster enable-user %s"`, what, u.Name, u.Name)
}

// UserKey is one of a user's SSH keys, in one list of keys.
type UserKey struct {
	// Model is "" for the model defaults.
	Model ModelUUID `json:"model,omitempty"`
	// Line is as in authorized_keys.
	Line string `json:"line"`
}

// KeyOwners gives the users who own each SSH key of a list, by fingerprint. A
// key is removed with its last owner. One that was added before format 2 has none, and stays.
type KeyOwners map[string][]UserName

// Invitation lets one key become a user's. Its token is derived from it, and never stored.
type Invitation struct {
	User UserName `json:"user"`
	// Credential is the id that the key's certificate will have.
	Credential CredentialID `json:"credential"`
	Expires    time.Time    `json:"expires"`
	// KeyDigest identifies the key that the token was spent on.
	KeyDigest Digest `json:"key,omitempty"`
}

// SpentOn reports whether a token has been spent on this key already. It
// refuses one that has been withdrawn, or spent on another.
func (i Invitation) SpentOn(token CredentialID, key Digest) (bool, error) {
	switch {
	case i.Credential != token:
		return false, Forbiddenf(`the token has been withdrawn; an admin can make another with "muster reset-user"`)
	case i.KeyDigest != "" && i.KeyDigest != key:
		return false, Forbiddenf(`the token has been used; an admin can make another with "muster reset-user %s"`, i.User)
	}
	return i.KeyDigest != "", nil
}

package domain

import (
	"regexp"
	"time"
)

// ReadOnly may look at everything but secrets, and change nothing.
const ReadOnly Access = "read"

var userNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// ParseUserName checks a user's name that came from outside.
func ParseUserName(text string) (UserName, error) {
	if !userNamePattern.MatchString(text) {
		return "", Invalidf(`user name %q is not valid: use up to 63 lowercase letters, digits, ".", "_" and "-", starting with a letter or digit`, text)
	}
	return UserName(text), nil
}

// RootOn is whom the audit log names for what root does on a controller. No
// user can have such a name.
func RootOn(machine MachineID) UserName { return UserName("root@machine-" + machine) }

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
		return false, Deniedf("the token has been withdrawn")
	case i.KeyDigest != "" && i.KeyDigest != key:
		return false, Deniedf(`the token has been used; an admin can make another with "muster reset-user %s"`, i.User)
	}
	return i.KeyDigest != "", nil
}

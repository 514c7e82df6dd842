package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// NoAccess may do only what the user's grants allow. It needs format 2.
const NoAccess Access = "none"

// Includes reports whether a user with this access to the controller has the other too.
func (a Access) Includes(other Access) bool {
	levels := []Access{NoAccess, ReadOnly, Superuser}
	return slices.Index(levels, a) >= slices.Index(levels, other)
}

// InEveryModel returns what this access to the controller gives in each model.
func (a Access) InEveryModel() ModelAccess {
	return map[Access]ModelAccess{ReadOnly: ModelRead, Superuser: ModelAdmin}[a]
}

// ModelAccess is what a user may do in one model. The zero value is nothing.
type ModelAccess string

// Each level includes those before it.
const (
	// ModelRead may look at all but the model's secrets.
	ModelRead ModelAccess = "read"
	// ModelWrite may change the model, and so is root on its machines.
	ModelWrite ModelAccess = "write"
	// ModelAdmin may also grant, revoke, reveal secrets and destroy the model.
	ModelAdmin ModelAccess = "admin"
)

var modelLevels = []ModelAccess{"", ModelRead, ModelWrite, ModelAdmin}

// Includes reports whether a user with this access has the other too.
func (a ModelAccess) Includes(other ModelAccess) bool {
	return slices.Index(modelLevels, a) >= slices.Index(modelLevels, other)
}

// With returns the higher of two levels.
func (a ModelAccess) With(other ModelAccess) ModelAccess {
	if a.Includes(other) {
		return a
	}
	return other
}

// Without returns what is left once a level is revoked: at most the one below it.
func (a ModelAccess) Without(revoked ModelAccess) ModelAccess {
	if !a.Includes(revoked) {
		return a
	}
	return modelLevels[max(slices.Index(modelLevels, revoked)-1, 0)]
}

// Grants is a user's access to particular models. They go by UUID, so that none
// passes to a later model of the same name.
type Grants map[ModelUUID]ModelAccess

// AccessTo returns what a user may do in a model.
func (u User) AccessTo(model ModelUUID) ModelAccess {
	return u.Access.InEveryModel().With(u.Grants[model])
}

// MayWriteSomeModel reports whether there is a model that the user may change.
func (u User) MayWriteSomeModel() bool {
	for _, granted := range u.Grants {
		if granted.Includes(ModelWrite) {
			return true
		}
	}
	return u.Access == Superuser
}

// CredentialDigest identifies a cloud's credential. It is "" for one that holds nothing.
func CredentialDigest(credential plugins.Credential) Digest {
	if len(credential.Attributes) == 0 {
		return ""
	}
	// fmt prints a map in the order of its keys.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", credential.Attributes))
	return Digest(hex.EncodeToString(sum[:]))
}

package describe

import (
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

var modelAccesses = map[musterv1.ModelAccess]domain.ModelAccess{
	musterv1.ModelAccess_MODEL_ACCESS_READ:  domain.ModelRead,
	musterv1.ModelAccess_MODEL_ACCESS_WRITE: domain.ModelWrite,
	musterv1.ModelAccess_MODEL_ACCESS_ADMIN: domain.ModelAdmin,
}

// ModelAccess returns Juju's word for a level of access to a model, or "" for none.
func ModelAccess(access musterv1.ModelAccess) domain.ModelAccess { return modelAccesses[access] }

package api

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// CharmService takes uploaded charms and resources, and fetches others from Charmhub.
type CharmService struct{}

// charmRequest says which charm and resources a deploy or a refresh wants.
type charmRequest struct {
	// Source is nil to keep Current's charm.
	Source    *musterv1.CharmSource
	Resources map[string]*musterv1.ResourceSource
	// Current is the application's revision in a refresh, and nil in a deploy.
	Current *domain.CharmRevision
	// Base is zero to let Charmhub choose. Arch is always set.
	Base plugins.Base
	Arch string
}

// obtainedCharm is a charm that has been checked, and whose files a majority of the controllers hold.
type obtainedCharm struct {
	Charm domain.Charm
	// Revision has the resources that were asked for, and those that come with a charm from Charmhub.
	Revision domain.CharmRevision
}

// obtain finds or fetches a charm and its resources. It records nothing. The files
// are kept for long enough for a command to name them.
func (s *CharmService) obtain(context.Context, store.ModelContext, charmRequest) (obtainedCharm, error) {
	return obtainedCharm{}, errors.NotImplementedf("charms")
}

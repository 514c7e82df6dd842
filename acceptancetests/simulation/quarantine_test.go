package simulation

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func (c stateChecks) quarantined(id plugins.InstanceID) bool {
	flagged, err := store.Read(context.Background(), c.store, store.Reader.FlaggedNodes)
	c.ok(err)
	return slices.ContainsFunc(flagged, func(n domain.Node) bool { return n.ID == id && n.Quarantined() })
}

package pluginhost

import (
	"context"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// ListTimeout is the deadline for listing all of a cluster's instances. That can take
// a large cloud minutes, and it may carry on with a listing that its caller gave up.
const ListTimeout = 5 * time.Minute

// ListOnly is [plugins.PartialLister.ListOnly]. Any other provider lists all of
// the cluster's instances instead.
func (h *Host) ListOnly(ctx context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	info, err := h.Info(ctx)
	if err != nil {
		return nil, err
	}
	if !info.Abilities.ListOnly {
		return h.List(ctx, cluster)
	}
	return ask(ctx, h, "list-only", func(c *plugins.Client) ([]plugins.Instance, error) { return c.ListOnly(ctx, cluster, ids) })
}

// NoteSuccessor is [plugins.PartialLister.NoteSuccessor].
func (h *Host) NoteSuccessor(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, successor plugins.InstanceID) error {
	return h.do(ctx, "note-successor", func(c *plugins.Client) error { return c.NoteSuccessor(ctx, id, mark, successor) })
}

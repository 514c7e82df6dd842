package simulation

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

// successor is a note that a newer generation has left on a node.
type successor struct {
	id         plugins.InstanceID
	generation uint64
}

func (p provider) ListOnly(ctx context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	if !p.listsPartly {
		p.failf("a plugin that lacks ListOnly is asked for %v", ids)
	}
	asked := func(n *node) bool { return n.mark.Cluster == cluster && slices.Contains(ids, n.id) }
	return p.read(ctx, func(n *node) bool {
		succeeds := func(old *node) bool {
			return asked(old) && slices.ContainsFunc(old.successors, func(s successor) bool { return s.id == n.id && s.generation > old.mark.Generation })
		}
		if !asked(n) && n.mark.Cluster == cluster && slices.ContainsFunc(p.nodes, succeeds) {
			p.reached[successorFollowed]++
			return true
		}
		return asked(n)
	})
}

func (p provider) NoteSuccessor(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, next plugins.InstanceID) error {
	n, err := p.holding(ctx, id, mark)
	if err != nil {
		return err
	}
	return p.send(ctx, "note a successor on "+string(id), mark, "", func() {
		if n.claim == mark.Claim {
			n.successors = append(n.successors, successor{next, mark.Generation})
			p.reached[successorNotedLate]++
		}
	})
}

func (w region) marked() []plugins.Instance {
	return w.region.instances(func(n *node) bool { return n.host == "" && n.mark.Cluster == clusterID })
}

// leaveNotes is what a restore and a recovery tell a cloud that lists partly. Only a
// recovery gives the new mark to the controllers that it knows of.
func (c *cluster) leaveNotes(next *node, listed []plugins.Instance, known []domain.Controller) {
	if !c.listsPartly {
		return
	}
	for _, instance := range succession.Suspects(c.identity(), listed) {
		switch n := c.region.node(instance.ID); {
		case n == next:
		case slices.ContainsFunc(known, func(k domain.Controller) bool { return k.Claim == n.claim }):
			n.mark.Generation = c.generation
		default:
			n.successors = append(n.successors, successor{next.id, c.generation})
		}
	}
	c.stateChecks.checkNotes()
}

// checkNotes runs before the new leader has marked anything. The old cluster's next look must be enough.
func (c stateChecks) checkNotes() {
	records, err := store.Read(context.Background(), c.clusters[0].store, clouds.ReadRecords)
	c.ok(err)
	running := where(records.Sentinels(cloudName), func(a domain.Attempt) bool {
		n := c.region.node(a.Instance.ID)
		return n.claim == a.Claim && n.state != plugins.StateReleasing
	})
	told := func(a domain.Attempt) bool {
		n := c.region.node(a.Instance.ID)
		return n.mark.Generation == c.generation || len(n.successors) > 0
	}
	if len(running) > 0 && !slices.ContainsFunc(running, told) {
		c.failf("none of the old cluster's sentinels, %v, has word of the new one", clouds.InstanceIDs(running))
	}
}

func (c *cluster) identity() domain.Cluster {
	return domain.Cluster{UUID: clusterID, Generation: c.generation, ControllerModel: modelID}
}

// unknown returns the instances that are reported as having no record. In a cloud
// that lists partly the poller never sees them, and it takes doctor's listing.
func (c *cluster) unknown() []plugins.Instance {
	if !c.listsPartly {
		return c.reported
	}
	_, unknown := attempt.Compare(c.attempts(), c.region.marked())
	return unknown
}

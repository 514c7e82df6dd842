package maas

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const (
	// staleMarkMemory is how long a listing doubts a mark that Release disproved. It
	// takes a call for each node to see that a mark lies under another agent_name,
	// so that is made only for those.
	staleMarkMemory = 24 * time.Hour
	// idsPerRequest keeps a request's line well within nginx's 8 KB.
	idsPerRequest = 250
	// successorPrefix, with a system id, is an annotation whose value is that node's generation.
	successorPrefix = "muster-successor-"
)

var _ plugins.PartialLister = (*provider)(nil)

// List reads every node of the key's user, since MAAS cannot filter by annotation.
func (p *provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	nodes, err := s.ownership.allOwned(ctx)
	if err != nil {
		return nil, err
	}
	return s.ownership.stillClaimed(ctx, slices.DeleteFunc(markedFor(cluster, nodes), func(node api.Node) bool {
		if !markUnknown(node) {
			return false
		}
		// Someone else's odd node must not keep a cluster from ending.
		latest, err := s.reader.latestAllocation(ctx, node)
		return err == nil && latest.allocator == byAnother
	}))
}

func (p *provider) ListOnly(ctx context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	asked := make([]string, len(ids))
	for i, id := range ids {
		asked[i] = string(id)
	}
	nodes, err := s.ownership.ownedAmong(ctx, asked, url.Values{"owner": {s.user}})
	if err != nil {
		return nil, err
	}
	nodes = markedFor(cluster, nodes)
	unasked := slices.DeleteFunc(successors(nodes), func(id string) bool { return slices.Contains(asked, id) })
	more, err := s.ownership.ownedAmong(ctx, unasked, url.Values{"owner": {s.user}})
	if err != nil {
		return nil, err
	}
	return s.ownership.stillClaimed(ctx, append(nodes, markedFor(cluster, more)...))
}

func (p *provider) NoteSuccessor(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, successor plugins.InstanceID) error {
	key, generation := successorPrefix+string(successor), strconv.FormatUint(mark.Generation, 10)
	return p.annotate(ctx, id, mark, url.Values{key: {generation}}, func(node api.Node) bool { return node.Annotations[key] == generation })
}

// successors returns those that are noted for a newer generation than their node's own.
func successors(nodes []api.Node) (ids []string) {
	for _, node := range nodes {
		own := readMark(node, markedClaim(node)).Generation
		for key, value := range node.Annotations {
			id, noted := strings.CutPrefix(key, successorPrefix)
			if generation, err := strconv.ParseUint(value, 10, 64); noted && err == nil && generation > own {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// ownedAmong lists those of some nodes that our user owns and that pass a filter.
func (o *ownership) ownedAmong(ctx context.Context, ids []string, filter url.Values) (nodes []api.Node, err error) {
	for filter["id"] = range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), idsPerRequest) {
		some, err := o.owned(ctx, filter)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, some...)
	}
	return nodes, nil
}

// markedFor also keeps a node whose annotations cannot be read at all: it may be the cluster's.
func markedFor(cluster plugins.ClusterID, nodes []api.Node) []api.Node {
	return slices.DeleteFunc(nodes, func(n api.Node) bool {
		return cluster == "" || n.Annotations[keyCluster] != string(cluster) && !markUnknown(n)
	})
}

func markUnknown(node api.Node) bool { return node.Status == api.Unreadable && node.Annotations == nil }

// stillClaimed describes the marked nodes whose mark is not left over from an earlier allocation.
func (o *ownership) stillClaimed(ctx context.Context, nodes []api.Node) ([]plugins.Instance, error) {
	var acquired []string
	for _, node := range nodes {
		if node.Status != api.Unreadable && !adopted.reached(node, markedClaim(node)) {
			acquired = append(acquired, string(node.ID))
		}
	}
	nameless, err := o.ownedAmong(ctx, acquired, url.Values{"agent_name": {""}})
	if err != nil {
		return nil, err
	}
	var ours []api.Node
	for _, node := range nodes {
		claim, claimed := markedClaim(node), true
		if adopted.reached(node, claim) {
			claimed = adopter(node) == claim
		} else if later, lostName := find(nameless, node.ID); lostName && !claimedWithoutName(later, claim) {
			claimed = false
		} else if o.memory.disproved.has(nodeClaim{node.ID, claim}) {
			if _, claimed, err = o.readClaimed(ctx, node.ID, claim); errors.Is(err, errUnconfirmed) {
				claimed = true
			} else if err != nil {
				return nil, err
			}
		}
		if claimed {
			ours = append(ours, node)
		}
	}
	instances, err := o.reader.instances(ctx, ours, markedClaim)
	for i := range instances {
		if instance := &instances[i]; instance.Mark == (plugins.Mark{}) {
			instance.State, instance.Message = plugins.StateUnknown, "its muster-* workload annotations are damaged"
		}
	}
	return instances, err
}

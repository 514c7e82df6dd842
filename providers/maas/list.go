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
	nodes, err := s.allOwned(ctx)
	if err != nil {
		return nil, err
	}
	return s.stillHeld(ctx, slices.DeleteFunc(markedFor(cluster, nodes), func(node api.Node) bool {
		if !markUnknown(node) {
			return false
		}
		// Someone else's odd node must not keep a cluster from ending.
		latest, err := s.latestAllocation(ctx, node)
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
	nodes, err := s.ownedAmong(ctx, asked, url.Values{"owner": {s.user}})
	if err != nil {
		return nil, err
	}
	nodes = markedFor(cluster, nodes)
	unasked := slices.DeleteFunc(successors(nodes), func(id string) bool { return slices.Contains(asked, id) })
	more, err := s.ownedAmong(ctx, unasked, url.Values{"owner": {s.user}})
	if err != nil {
		return nil, err
	}
	return s.stillHeld(ctx, append(nodes, markedFor(cluster, more)...))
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
func (s *site) ownedAmong(ctx context.Context, ids []string, filter url.Values) (nodes []api.Node, err error) {
	for filter["id"] = range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), idsPerRequest) {
		some, err := s.owned(ctx, filter)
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

func markUnknown(node api.Node) bool { return node.Status == api.Illegible && node.Annotations == nil }

// stillHeld describes the marked nodes whose mark is not left over from an earlier allocation.
func (s *site) stillHeld(ctx context.Context, nodes []api.Node) ([]plugins.Instance, error) {
	var acquired []string
	for _, node := range nodes {
		if node.Status != api.Illegible && !adopted.reached(node, markedClaim(node)) {
			acquired = append(acquired, string(node.ID))
		}
	}
	nameless, err := s.ownedAmong(ctx, acquired, url.Values{"agent_name": {""}})
	if err != nil {
		return nil, err
	}
	var ours []api.Node
	for _, node := range nodes {
		claim, held := markedClaim(node), true
		if adopted.reached(node, claim) {
			held = adopter(node) == claim
		} else if later, lostName := find(nameless, node.ID); lostName && !heldWithoutName(later, claim) {
			held = false
		} else if s.memory.disproved.has(tenancy{node.ID, claim}) {
			if _, held, err = s.holding(ctx, node.ID, claim); errors.Is(err, errUnconfirmed) {
				held = true
			} else if err != nil {
				return nil, err
			}
		}
		if held {
			ours = append(ours, node)
		}
	}
	instances, err := s.instances(ctx, ours, markedClaim)
	for i := range instances {
		if instance := &instances[i]; instance.Mark == (plugins.Mark{}) {
			instance.State, instance.Message = plugins.StateUnknown, "its muster-* workload annotations are damaged"
		}
	}
	return instances, err
}

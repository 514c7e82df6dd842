package maas

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// cache is the nodes that MAAS has shown as Ready. It only ever suggests one:
// Acquire reads the node again, and MAAS checks it under its lock.
type cache struct {
	mu    sync.Mutex
	nodes map[api.SystemID]cachedNode
}

type cachedNode struct {
	// node is as it last was when Ready.
	node  api.Node
	taken bool
	// asked is when the request began that last told of the node.
	asked time.Time
}

// update takes in the answer to a request. Of the nodes that it asked about, those
// that it lacks are no longer free. Whatever a later request has shown stands.
func (c *cache) update(asked time.Time, askedAbout func(api.Node) bool, found []api.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, seen := range c.nodes {
		if !seen.asked.After(asked) && askedAbout(seen.node) {
			c.nodes[id] = cachedNode{node: seen.node, taken: true, asked: asked}
		}
	}
	for _, node := range found {
		if node.Status == api.Ready && !c.nodes[node.ID].asked.After(asked) {
			c.nodes[node.ID] = cachedNode{node: node, asked: asked}
		}
	}
	maps.DeleteFunc(c.nodes, func(_ api.SystemID, seen cachedNode) bool {
		return seen.taken && asked.Sub(seen.asked) > listingLifetime
	})
}

func (c *cache) take(id api.SystemID) {
	c.update(time.Now(), func(node api.Node) bool { return node.ID == id }, nil)
}

func (c *cache) forget(ids []api.SystemID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		delete(c.nodes, id)
	}
}

func (c *cache) snapshot() cacheSnapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.nodes)
}

type cacheSnapshot map[api.SystemID]cachedNode

func (cs cacheSnapshot) free() (nodes []api.Node) {
	for _, seen := range cs {
		if !seen.taken {
			nodes = append(nodes, seen.node)
		}
	}
	return nodes
}

// matches returns the free nodes that suit a spec, cheapest first.
func (cs cacheSnapshot) matches(spec plugins.Spec) []api.Node {
	matches, _ := matchNodes(cs.free(), spec)
	return matches
}

// zonesWithEnough returns the zones with so many matches that more would change no
// choice. There are none while all the matches are cheap to list.
func (cs cacheSnapshot) zonesWithEnough(spec plugins.Spec) (zones []string) {
	const plenty = 4
	matches, counts := cs.matches(spec), map[string]int{}
	if len(matches) <= smallListingSize {
		return nil
	}
	for _, node := range matches {
		if counts[node.Zone.Name]++; counts[node.Zone.Name] == max(spec.Count, plenty) {
			zones = append(zones, node.Zone.Name)
		}
	}
	slices.Sort(zones)
	return zones
}

// unconfirmed returns the nodes to read for each zone's best matches to have been
// seen since a given time, and in such a zone some spares. It includes better
// nodes that were taken, since to ask costs nothing unless they are free again.
func (cs cacheSnapshot) unconfirmed(spec plugins.Spec, zones func(string) bool, since time.Time, spares int) (ids []api.SystemID) {
	var all []api.Node
	for _, seen := range cs {
		if zones(seen.node.Zone.Name) {
			all = append(all, seen.node)
		}
	}
	matches, _ := matchNodes(all, spec)
	passed, extra := map[string]int{}, map[string]int{}
	for _, node := range matches {
		zone, seen := node.Zone.Name, cs[node.ID]
		if passed[zone] >= max(spec.Count, 1)+extra[zone] {
			continue
		}
		if seen.asked.Before(since) {
			ids, extra[zone] = append(ids, node.ID), spares
		}
		if !seen.taken {
			passed[zone]++
		}
	}
	return ids
}

// nearMisses returns the free nodes that MAAS would list for a query and that do not
// suit the spec, and when the stalest was read. listed is what it listed last time.
func (cs cacheSnapshot) nearMisses(q query, spec plugins.Spec, listed []api.SystemID) (misses []api.Node, read time.Time) {
	likely, selects := map[api.SystemID]bool{}, q.selects()
	for _, id := range listed {
		likely[id] = true
	}
	unsuitable := maps.Clone(cs)
	for _, node := range cs.matches(spec) {
		delete(unsuitable, node.ID)
	}
	for id, seen := range unsuitable {
		if !seen.taken && (likely[id] || selects(seen.node)) {
			if misses = append(misses, seen.node); read.IsZero() || seen.asked.Before(read) {
				read = seen.asked
			}
		}
	}
	slices.SortFunc(misses, func(a, b api.Node) int { return cmp.Compare(a.ID, b.ID) })
	return misses, read
}

func idsOf(nodes []api.Node) []api.SystemID {
	ids := make([]api.SystemID, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	return ids
}

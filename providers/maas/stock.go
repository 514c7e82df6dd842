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

// stock is the nodes that MAAS has shown as Ready. It only ever suggests one:
// Acquire reads the node again, and MAAS checks it under its lock.
type stock struct {
	mu    sync.Mutex
	nodes map[api.SystemID]sighting
}

type sighting struct {
	// node is as it last was when Ready.
	node  api.Node
	taken bool
	// asked is when the request began that this is the latest word from.
	asked time.Time
}

// update takes in the answer to a request. Of the nodes that it asked about, those
// that it lacks are no longer free. Whatever a later request has shown stands.
func (st *stock) update(asked time.Time, askedAbout func(api.Node) bool, found []api.Node) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.nodes == nil {
		st.nodes = map[api.SystemID]sighting{}
	}
	for id, seen := range st.nodes {
		if !seen.asked.After(asked) && askedAbout(seen.node) {
			st.nodes[id] = sighting{node: seen.node, taken: true, asked: asked}
		}
	}
	for _, node := range found {
		if node.Status == api.Ready && !st.nodes[node.ID].asked.After(asked) {
			st.nodes[node.ID] = sighting{node: node, asked: asked}
		}
	}
	maps.DeleteFunc(st.nodes, func(_ api.SystemID, seen sighting) bool { return seen.taken && asked.Sub(seen.asked) > listingLifetime })
}

func (st *stock) take(id api.SystemID) {
	st.update(time.Now(), func(node api.Node) bool { return node.ID == id }, nil)
}

func (st *stock) forget(ids []api.SystemID) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, id := range ids {
		delete(st.nodes, id)
	}
}

func (st *stock) snapshot() sightings {
	st.mu.Lock()
	defer st.mu.Unlock()
	return maps.Clone(st.nodes)
}

type sightings map[api.SystemID]sighting

func (ss sightings) free() (nodes []api.Node) {
	for _, seen := range ss {
		if !seen.taken {
			nodes = append(nodes, seen.node)
		}
	}
	return nodes
}

// matches returns the free nodes that suit a spec, cheapest first.
func (ss sightings) matches(spec plugins.Spec) []api.Node {
	matches, _ := matchNodes(ss.free(), spec)
	return matches
}

// plentiful returns the zones with so many matches that more would change no
// choice. There are none while all the matches are cheap to list.
func (ss sightings) plentiful(spec plugins.Spec) (zones []string) {
	const plenty = 4
	matches, counts := ss.matches(spec), map[string]int{}
	if len(matches) <= few {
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
func (ss sightings) unconfirmed(spec plugins.Spec, zones func(string) bool, since time.Time, spares int) (ids []api.SystemID) {
	var all []api.Node
	for _, seen := range ss {
		if zones(seen.node.Zone.Name) {
			all = append(all, seen.node)
		}
	}
	matches, _ := matchNodes(all, spec)
	passed, extra := map[string]int{}, map[string]int{}
	for _, node := range matches {
		zone, seen := node.Zone.Name, ss[node.ID]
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
func (ss sightings) nearMisses(q query, spec plugins.Spec, listed []api.SystemID) (misses []api.Node, read time.Time) {
	likely, selects := map[api.SystemID]bool{}, q.selects()
	for _, id := range listed {
		likely[id] = true
	}
	unsuitable := maps.Clone(ss)
	for _, node := range ss.matches(spec) {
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

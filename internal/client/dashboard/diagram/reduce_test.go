package diagram

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// reach returns from, and the nodes that edges lead to from it.
func reach(edges []Edge, from string) map[string]bool {
	seen := map[string]bool{from: true}
	for before := 0; before < len(seen); {
		before = len(seen)
		for _, e := range edges {
			if seen[e.From] {
				seen[e.To] = true
			}
		}
	}
	return seen
}

func TestReduceKeepsJustWhatReachNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, edges := drawGraph(t)
		kept := Reduce(edges)
		for _, n := range nodes {
			if !maps.Equal(reach(edges, n.ID), reach(kept, n.ID)) {
				t.Fatalf("what %s reaches has changed: %v", n.ID, kept)
			}
		}
		for _, e := range kept {
			others := slices.DeleteFunc(slices.Clone(kept), func(o Edge) bool { return o.From == e.From && o.To == e.To })
			if e.From != e.To && reach(others, e.From)[e.To] {
				t.Fatalf("%v is implied by the rest of %v", e, kept)
			}
		}
	})
}

func TestReduceKeepsOrderLabelsLoopsAndRepeats(t *testing.T) {
	edges := []Edge{{"a", "c", 1}, {"b", "c", 2}, {"a", "a", 3}, {"a", "b", 4}, {"a", "b", 5}}
	if kept := Reduce(edges); !slices.Equal(kept, edges[1:]) {
		t.Fatalf("kept %v", kept)
	}
}

package diagram

// Reduce leaves out each edge that a longer path implies, and keeps the order
// of the rest. Every node still reaches all that it did: where edges in a cycle
// imply each other, the earlier ones go. An edge from a node to itself stays.
func Reduce(edges []Edge) []Edge {
	out := map[string][]int{}
	for i, e := range edges {
		out[e.From] = append(out[e.From], i)
	}
	dropped := make([]bool, len(edges))
	implied := func(e Edge) bool {
		seen := map[string]bool{e.From: true}
		for queue := []string{e.From}; len(queue) > 0; queue = queue[1:] {
			for _, i := range out[queue[0]] {
				step := edges[i]
				if dropped[i] || seen[step.To] || step.From == e.From && step.To == e.To {
					continue
				}
				if step.To == e.To {
					return true
				}
				seen[step.To] = true
				queue = append(queue, step.To)
			}
		}
		return false
	}
	var kept []Edge
	for i, e := range edges {
		if dropped[i] = implied(e); !dropped[i] {
			kept = append(kept, e)
		}
	}
	return kept
}

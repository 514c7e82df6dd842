package diagram

import (
	"cmp"
	"slices"
)

// breakCycles reverses the arrows that close cycles. It returns the boxes in an
// order in which every arrow then leads to a later one.
func breakCycles(boxes []*box) []*box {
	var sorted []*box
	position := map[*box]int{}
	for _, root := range depthFirst(boxes) {
		if _, placed := position[root]; placed {
			continue
		}
		// Of the boxes that are left, those that reach root share a cycle with it.
		cycle := map[*box]bool{root: true}
		for queue := []*box{root}; len(queue) > 0; queue = queue[1:] {
			for _, a := range queue[0].in {
				if _, placed := position[a.left]; !placed && !cycle[a.left] {
					cycle[a.left], queue = true, append(queue, a.left)
				}
			}
		}
		// They are taken breadth first. Depth first would string them out in one very wide row.
		position[root], sorted = len(sorted), append(sorted, root)
		for i := position[root]; i < len(sorted); i++ {
			for _, a := range sorted[i].out {
				if _, placed := position[a.right]; !placed && cycle[a.right] {
					position[a.right], sorted = len(sorted), append(sorted, a.right)
				}
			}
		}
	}

	var arrows []*arrow
	for _, b := range sorted {
		arrows = append(arrows, b.out...)
		b.in, b.out = nil, nil
	}
	for _, a := range arrows {
		if position[a.left] > position[a.right] {
			a.left, a.right, a.reversed = a.right, a.left, true
		}
		a.attach()
	}
	return sorted
}

// depthFirst returns the boxes in the reverse of the order in which a
// depth-first search leaves them. Only an arrow in a cycle leads back in it.
func depthFirst(boxes []*box) []*box {
	// Starting from the boxes that are most like sources reverses fewer arrows.
	roots := slices.Clone(boxes)
	slices.SortStableFunc(roots, func(a, b *box) int { return cmp.Compare(b.pull(), a.pull()) })
	var left []*box
	seen := map[*box]bool{}
	var visit func(*box)
	visit = func(b *box) {
		if seen[b] {
			return
		}
		seen[b] = true
		for _, a := range slices.Backward(b.out) {
			visit(a.right)
		}
		left = append(left, b)
	}
	for _, b := range roots {
		visit(b)
	}
	slices.Reverse(left)
	return left
}

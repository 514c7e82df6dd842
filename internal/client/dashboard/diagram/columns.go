package diagram

import (
	"cmp"
	"slices"
)

// columnLimit is how many boxes a column holds. Any more go further right.
const columnLimit = 16

// part is a connected part of the graph.
type part struct {
	columns       [][]*slot
	width, height int
}

// newPart gives every box, label and passing line a slot in a column.
func newPart(boxes []*box) *part {
	boxes = breakCycles(boxes)
	ranks := assignRanks(boxes)

	// A label goes just left of the box at its arrow's right end, in a column of labels.
	labelled := make([]bool, ranks)
	for _, b := range boxes {
		for _, a := range b.in {
			labelled[b.rank] = labelled[b.rank] || a.labelWidth > 0
		}
	}
	p := &part{}
	columnOf := make([]int, ranks)
	for rank := range ranks {
		if labelled[rank] {
			p.columns = append(p.columns, nil)
		}
		columnOf[rank] = len(p.columns)
		p.columns = append(p.columns, nil)
	}

	for _, b := range boxes {
		first := columnOf[b.rank]
		p.add(first, &b.slot)
		// A box's long arrows of one direction share a trunk, and each branches
		// off it at the last moment. Otherwise a database's would fill the page.
		trunks := map[bool][]*link{}
		for _, a := range b.out {
			trunk, end := trunks[a.reversed], &b.slot
			branch := columnOf[a.right.rank-1]
			for i := range branch - first {
				if i == len(trunk) {
					trunk = append(trunk, join(end, p.add(first+i+1, &slot{})))
				}
				a.links, end = append(a.links, trunk[i]), trunk[i].right
			}
			trunks[a.reversed] = trunk
			if labelled[a.right.rank] {
				label := p.add(branch+1, &slot{})
				if a.labelWidth > 0 {
					label.width, label.above = a.labelWidth, labelHeight
				}
				a.links, end = append(a.links, join(end, label)), label
			}
			a.links = append(a.links, join(end, &a.right.slot))
		}
	}
	return p
}

func (p *part) add(column int, s *slot) *slot {
	s.column, s.row = column, len(p.columns[column])
	p.columns[column] = append(p.columns[column], s)
	return s
}

func join(left, right *slot) *link {
	l := &link{left: left, right: right}
	left.right, right.left = append(left.right, l), append(right.left, l)
	return l
}

// pull is by how much the box's arrows shorten if it moves one column right.
func (b *box) pull() int { return len(b.out) - len(b.in) }

// assignRanks keeps arrows short, and returns the number of ranks, none of
// which is empty. Every arrow must lead to a later box.
func assignRanks(boxes []*box) int {
	count := make([]int, len(boxes))
	for _, b := range boxes {
		for _, a := range b.in {
			b.rank = max(b.rank, a.left.rank+1)
		}
		for count[b.rank] == columnLimit {
			b.rank++
		}
		count[b.rank]++
	}
	for _, b := range slices.Backward(boxes) {
		if b.pull() <= 0 {
			continue
		}
		nearest := slices.MinFunc(b.out, func(x, y *arrow) int { return cmp.Compare(x.right.rank, y.right.rank) })
		count[b.rank]--
		b.rank = nearest.right.rank - 1
		for count[b.rank] == columnLimit {
			b.rank--
		}
		count[b.rank]++
	}
	var used []int
	for rank, n := range count {
		if n > 0 {
			used = append(used, rank)
		}
	}
	for _, b := range boxes {
		b.rank = slices.Index(used, b.rank)
	}
	return len(used)
}

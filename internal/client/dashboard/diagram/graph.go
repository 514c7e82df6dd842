package diagram

// slot is the room that a box, a label or a passing line takes in a column.
type slot struct {
	// x is its left side. y is the middle of its box, or the level of its line.
	x, y int
	// width becomes that of the column, once the slot is placed.
	width int
	// above and below are how far it reaches from y.
	above, below int
	// box is nil for a label or a line.
	box *box
	// left and right join it to the columns on either side.
	left, right []*link
	// column and row are its indexes in its part's columns.
	column, row int
}

// link is a stretch of line between two neighbouring columns.
type link struct {
	left, right *slot
	// leftPort and rightPort are how far below each slot's y it meets that slot.
	leftPort, rightPort int
}

// box is a node, with the room that its loops take above it.
type box struct {
	slot
	node    Node
	in, out []*arrow
	loops   []*arrow
	// rank counts columns of boxes from the left.
	rank int
}

// arrow is an edge. Like a box's in and out, it is described from left to right.
type arrow struct {
	// edge is its index among the edges given.
	edge        int
	labelWidth  int
	left, right *box
	// reversed is set if its head is at the left.
	reversed bool
	links    []*link
}

func newBoxes(nodes []Node, edges []Edge) []*box {
	boxes := make([]*box, len(nodes))
	byID := make(map[string]*box, len(nodes))
	for i, n := range nodes {
		b := &box{node: n}
		b.slot = slot{box: b, width: n.Width, above: n.Height / 2, below: n.Height - n.Height/2}
		boxes[i], byID[n.ID] = b, b
	}
	for i, e := range edges {
		from, to := byID[e.From], byID[e.To]
		if from == nil || to == nil {
			continue
		}
		a := &arrow{edge: i, labelWidth: e.LabelWidth, left: from, right: to}
		if from == to {
			from.addLoop(a)
		} else {
			a.attach()
		}
	}
	return boxes
}

func (a *arrow) attach() {
	a.left.out = append(a.left.out, a)
	a.right.in = append(a.right.in, a)
}

func (b *box) addLoop(a *arrow) {
	if len(b.loops) == 0 {
		b.above += loopHeight
	}
	if a.labelWidth > 0 {
		b.above += labelHeight
		b.width = max(b.width, a.labelWidth)
	}
	b.loops = append(b.loops, a)
}

// corner is the top left of the box itself, which is centred in its slot.
func (b *box) corner() Point {
	return Point{b.x + (b.width-b.node.Width)/2, b.y - b.node.Height/2}
}

// connected groups the boxes that arrows join, and keeps their order.
func connected(boxes []*box) [][]*box {
	var groups [][]*box
	groupOf := map[*box]int{}
	var visit func(*box)
	visit = func(b *box) {
		if _, seen := groupOf[b]; seen {
			return
		}
		groupOf[b] = len(groups)
		for _, a := range b.in {
			visit(a.left)
		}
		for _, a := range b.out {
			visit(a.right)
		}
	}
	for _, b := range boxes {
		if _, seen := groupOf[b]; !seen {
			visit(b)
			groups = append(groups, nil)
		}
		groups[groupOf[b]] = append(groups[groupOf[b]], b)
	}
	return groups
}

// Package diagram lays out a directed graph, for drawing as SVG.
//
// Each connected part is drawn in layers. Its boxes are given columns
// (cycles.go, columns.go), each column is ordered for few crossings (order.go)
// and spaced for level lines (place.go, straighten.go), and the edges are traced
// (route.go). An edge has a slot in each column that it passes, as has its label,
// and it bends only between columns. So nothing can overlap a box or a label.
//
// The layout is our own because Graphviz needs cgo or WebAssembly, and
// github.com/nulab/autog keeps no room for labels and does not route an edge
// from a node to itself.
package diagram

import (
	"cmp"
	"math"
	"slices"
)

// Point is a position in pixels, with Y growing downwards.
type Point struct{ X, Y int }

// Node is a box. Its ID must be unique.
type Node struct {
	ID            string
	Width, Height int
}

// Edge is an arrow between two nodes, or from a node to itself.
type Edge struct {
	From, To string
	// LabelWidth is 0 for no label. A label is one line, 16 pixels high.
	LabelWidth int
}

// Route is where an edge is drawn.
type Route struct {
	// Path is SVG path data, from the border of From to that of To.
	Path string
	// Label is the centre of the label, which sits just above the line.
	Label Point
}

// Layout is a drawing, with a small margin.
type Layout struct {
	Width, Height int
	// Nodes has the top left corner of each node, in the order given.
	Nodes []Point
	// Routes has the route of each edge, in the order given.
	Routes []Route
}

const (
	labelHeight = 16
	margin      = 12
	// partGap separates unconnected things.
	partGap = 32
	// aspect is the ratio of width to height that packing aims for.
	aspect = 2.5
)

// LeftToRight lays out a graph so that its edges point right, but for those
// that close a cycle. Unconnected nodes go in a grid below the rest. An edge
// that names an unknown node gets the zero Route. The same arguments always
// give the same result.
func LeftToRight(nodes []Node, edges []Edge) Layout {
	layout := Layout{Nodes: make([]Point, len(nodes)), Routes: make([]Route, len(edges))}
	boxes := newBoxes(nodes, edges)
	var parts []*part
	var alone []*box
	for _, group := range connected(boxes) {
		if len(group) == 1 {
			alone = append(alone, group[0])
			continue
		}
		p := newPart(group)
		p.order()
		p.place()
		parts = append(parts, p)
	}

	width := packingWidth(parts, alone)
	packGrid(alone, width, packShelves(parts, width))

	for i, b := range boxes {
		layout.Nodes[i] = b.corner()
		b.routeLoops(layout.Routes)
		layout.include(&b.slot)
		for _, a := range b.out {
			layout.Routes[a.edge] = a.route()
			for _, l := range a.links {
				layout.include(l.right)
			}
		}
	}
	return layout
}

// include grows the drawing to hold s.
func (l *Layout) include(s *slot) {
	l.Width = max(l.Width, s.x+s.width+margin)
	l.Height = max(l.Height, s.y+s.below+margin)
}

// packingWidth is how wide a row of parts or of the grid may be.
func packingWidth(parts []*part, alone []*box) int {
	widest, area := 0, 0
	for _, p := range parts {
		widest = max(widest, p.width)
		area += (p.width + partGap) * (p.height + partGap)
	}
	for _, b := range alone {
		area += (b.width + partGap) * (b.above + b.below + partGap)
	}
	// Up to this width a drawing fits a page, so there is no reason to wrap.
	const page = 900
	return max(page, widest, int(math.Sqrt(aspect*float64(area))))
}

// packShelves puts the parts in rows, tallest first, and returns the Y of the next row.
func packShelves(parts []*part, width int) int {
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.height, a.height) })
	x, top, next := 0, margin, margin
	for _, p := range parts {
		if x+p.width > width {
			x, top = 0, next
		}
		p.move(margin+x, top)
		x += p.width + partGap
		next = max(next, top+p.height+partGap)
	}
	return next
}

// packGrid puts the boxes in cells of one width, in rows that start at top.
func packGrid(boxes []*box, width, top int) {
	cell := 0
	for _, b := range boxes {
		cell = max(cell, b.width)
	}
	for row := range slices.Chunk(boxes, max(1, (width+partGap)/(cell+partGap))) {
		above, below := 0, 0
		for _, b := range row {
			above, below = max(above, b.above), max(below, b.below)
		}
		for i, b := range row {
			b.x, b.y, b.width = margin+i*(cell+partGap), top+above, cell
		}
		top += above + below + partGap
	}
}

package diagram

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// loopHeight and loopWidth are the room that an edge from a box to itself takes above it.
	loopHeight, loopWidth = 20, 40
	// headLength is how far a line runs level before a box, so that its arrowhead sits straight.
	headLength = 8
)

// route traces the arrow: level through each column, and curved between them.
func (a *arrow) route() Route {
	first, last := a.links[0], a.links[len(a.links)-1]
	points := []Point{{a.left.corner().X + a.left.node.Width, a.left.y + first.leftPort}}
	for _, l := range a.links {
		from := Point{l.left.x + l.left.width, l.left.y + l.leftPort}
		to := Point{l.right.x, l.right.y + l.rightPort}
		if l.left.box != nil && a.reversed {
			from.X += headLength
		}
		if l.right.box != nil && !a.reversed {
			to.X -= headLength
		}
		points = append(points, from, to)
	}
	points = append(points, Point{a.right.corner().X, a.right.y + last.rightPort})
	if a.reversed {
		slices.Reverse(points)
	}

	route := Route{Path: path(points)}
	if a.labelWidth > 0 {
		label := last.left
		route.Label = Point{label.x + label.width/2, label.y - labelHeight/2}
	}
	return route
}

// path joins points with level lines, and with curves that start and end level.
func path(points []Point) string {
	var b strings.Builder
	pen := points[0]
	fmt.Fprintf(&b, "M%d %d", pen.X, pen.Y)
	for i, to := range points[1:] {
		from := points[i]
		if from.Y == to.Y {
			continue
		}
		if pen != from {
			fmt.Fprintf(&b, " L%d %d", from.X, from.Y)
		}
		middle := (from.X + to.X) / 2
		fmt.Fprintf(&b, " C%d %d %d %d %d %d", middle, from.Y, middle, to.Y, to.X, to.Y)
		pen = to
	}
	if end := points[len(points)-1]; pen != end {
		fmt.Fprintf(&b, " L%d %d", end.X, end.Y)
	}
	return b.String()
}

// routeLoops draws the box's loops side by side on its top, and stacks their labels above them.
func (b *box) routeLoops(routes []Route) {
	if len(b.loops) == 0 {
		return
	}
	top, centre := b.corner().Y, b.x+b.width/2
	pitch := min(loopWidth, b.node.Width/len(b.loops))
	labelY := b.y - b.above + labelHeight/2
	// A curve rises three quarters of the way to its control points.
	control := top - (loopHeight-2)*4/3
	for i, a := range b.loops {
		x := centre - pitch*len(b.loops)/2 + pitch*i
		from, to := x+pitch/6, x+pitch*5/6
		route := Route{Path: fmt.Sprintf("M%d %d C%d %d %d %d %d %d", from, top, from, control, to, control, to, top)}
		if a.labelWidth > 0 {
			route.Label = Point{centre, labelY}
			labelY += labelHeight
		}
		routes[a.edge] = route
	}
}

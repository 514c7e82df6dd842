package diagram

import (
	"fmt"
	"image"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// drawGraph makes any graph: with cycles, loops, repeated edges and several parts.
func drawGraph(t *rapid.T) ([]Node, []Edge) {
	nodes := make([]Node, rapid.IntRange(1, 60).Draw(t, "nodes"))
	for i := range nodes {
		nodes[i] = Node{strconv.Itoa(i), rapid.IntRange(60, 220).Draw(t, "width"), rapid.IntRange(20, 70).Draw(t, "height")}
	}
	edges := make([]Edge, rapid.IntRange(0, min(200, 4*len(nodes))).Draw(t, "edges"))
	label := rapid.SampledFrom([]*rapid.Generator[int]{rapid.Just(0), rapid.IntRange(0, 260)}).Draw(t, "labels")
	node := rapid.SampledFrom(nodes)
	for i := range edges {
		edges[i] = Edge{node.Draw(t, "from").ID, node.Draw(t, "to").ID, label.Draw(t, "label")}
	}
	return nodes, edges
}

// trace returns points along a path, the first and last among them.
func trace(t *rapid.T, path string) []image.Point {
	var points []image.Point
	for r := strings.NewReader(path + " "); r.Len() > 0; {
		verb, _ := r.ReadByte()
		controls := make([]image.Point, map[byte]int{'M': 1, 'L': 1, 'C': 3}[verb])
		for i := range controls {
			if _, err := fmt.Fscan(r, &controls[i].X, &controls[i].Y); err != nil {
				t.Fatalf("path %q: %v", path, err)
			}
		}
		if space, _ := r.ReadByte(); len(controls) == 0 || space != ' ' || (verb == 'M') != (points == nil) {
			t.Fatalf("path %q is malformed", path)
		}
		if verb == 'M' {
			points = controls
			continue
		}
		controls = slices.Insert(controls, 0, points[len(points)-1])
		const steps = 8
		for step := 1; step <= steps; step++ {
			// De Casteljau's method, scaled up to stay in integers.
			c, scale := slices.Clone(controls), 1
			for ; len(c) > 1; c, scale = c[:len(c)-1], scale*steps {
				for i := range len(c) - 1 {
					c[i] = c[i].Mul(steps - step).Add(c[i+1].Mul(step))
				}
			}
			points = append(points, c[0].Div(scale))
		}
	}
	return points
}

func TestNothingOverlapsAndEdgesJoinTheirBoxes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, edges := drawGraph(t)
		layout := LeftToRight(nodes, edges)
		page := image.Rect(0, 0, layout.Width, layout.Height)

		boxes := map[string]image.Rectangle{}
		var solids []image.Rectangle
		for i, n := range nodes {
			at := layout.Nodes[i]
			boxes[n.ID] = image.Rect(at.X, at.Y, at.X+n.Width, at.Y+n.Height)
			solids = append(solids, boxes[n.ID])
		}
		for i, e := range edges {
			if e.LabelWidth > 0 {
				corner := image.Point(layout.Routes[i].Label).Sub(image.Pt(e.LabelWidth/2, labelHeight/2))
				solids = append(solids, image.Rect(0, 0, e.LabelWidth, labelHeight).Add(corner))
			}
		}
		for i, s := range solids {
			if !s.In(page) || slices.ContainsFunc(solids[:i], s.Overlaps) {
				t.Fatalf("box or label %v overlaps another, or leaves the page %v", s, page)
			}
		}

		inside := func(p image.Point, r image.Rectangle) bool {
			return r.Min.X < p.X && p.X < r.Max.X && r.Min.Y < p.Y && p.Y < r.Max.Y
		}
		for i, e := range edges {
			points := trace(t, layout.Routes[i].Path)
			if !inside(points[0], boxes[e.From].Inset(-1)) || !inside(points[len(points)-1], boxes[e.To].Inset(-1)) {
				t.Fatalf("%v runs %s, not from %v to %v", e, layout.Routes[i].Path, boxes[e.From], boxes[e.To])
			}
			for _, p := range points {
				if !p.In(page) || slices.ContainsFunc(solids, func(r image.Rectangle) bool { return inside(p, r) }) {
					t.Fatalf("%v is in a box or a label, or off the page, at %v", e, p)
				}
			}
		}
	})
}

func TestLayoutIsRepeatable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, edges := drawGraph(t)
		if diff := cmp.Diff(LeftToRight(nodes, edges), LeftToRight(nodes, edges)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestEdgesPointRightWithoutCycles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, edges := drawGraph(t)
		edges = slices.DeleteFunc(edges, func(e Edge) bool { return e.From >= e.To })
		layout := LeftToRight(nodes, edges)
		for i, e := range edges {
			if points := trace(t, layout.Routes[i].Path); !slices.IsSortedFunc(points, func(a, b image.Point) int { return a.X - b.X }) {
				t.Fatalf("%v turns left: %s", e, layout.Routes[i].Path)
			}
		}
	})
}

func TestTreesHaveNoCrossings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := applications(rapid.IntRange(2, columnLimit).Draw(t, "nodes"))
		var edges []Edge
		for i := 1; i < len(nodes); i++ {
			edges = append(edges, Edge{rapid.SampledFrom(nodes[:i]).Draw(t, "parent").ID, nodes[i].ID, 50})
		}
		p := newPart(newBoxes(rapid.Permutation(nodes).Draw(t, "order"), edges))
		if p.order(); p.crossings() != 0 {
			t.Fatalf("%d crossings", p.crossings())
		}
	})
}

func applications(n int) []Node {
	nodes := make([]Node, n)
	for i := range nodes {
		nodes[i] = Node{strconv.Itoa(i), 180, 56}
	}
	return nodes
}

func TestUnconnectedBoxesFormAGrid(t *testing.T) {
	layout := LeftToRight(applications(60), nil)
	xs, ys := map[int]bool{}, map[int]bool{}
	for _, at := range layout.Nodes {
		xs[at.X], ys[at.Y] = true, true
	}
	if len(xs)*(len(ys)-1) >= 60 || layout.Width < layout.Height || layout.Width > 3*layout.Height {
		t.Fatalf("%d columns and %d rows, in %d by %d", len(xs), len(ys), layout.Width, layout.Height)
	}
}

func TestEdgeToAnUnknownNodeIsNotDrawn(t *testing.T) {
	layout := LeftToRight(applications(2), []Edge{{"0", "gone", 40}, {"0", "1", 40}})
	if layout.Routes[0] != (Route{}) || layout.Routes[1].Path == "" {
		t.Fatalf("routes: %v", layout.Routes)
	}
}

func TestEmptyGraphTakesNoRoom(t *testing.T) {
	if layout := LeftToRight(nil, nil); layout.Width != 0 || layout.Height != 0 {
		t.Fatalf("layout: %v", layout)
	}
}

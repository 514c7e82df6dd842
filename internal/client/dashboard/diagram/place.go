package diagram

import (
	"cmp"
	"math"
	"slices"
)

const (
	// boxGap is the least room between two boxes of a column, passGap between a
	// box and a line, and lineGap between two lines.
	boxGap, passGap, lineGap = 14, 11, 8
	// labelGap is the least room above a label.
	labelGap = 4
	// portGap is the room between two lines that meet a box, if it is tall
	// enough. It is that of stacked labels, whose lines then arrive level.
	portGap = labelHeight + labelGap
	// cornerRoom keeps lines away from a box's rounded corners.
	cornerRoom = 8
	// minBend and maxBend bound the room between columns, which grows with the steepest link.
	minBend, maxBend = 32, 140
	// levellings is how many times each slot is drawn toward its neighbours, from each side.
	levellings = 30
)

// place gives each slot its position, with the part's top left at the origin.
func (p *part) place() {
	for _, column := range p.columns {
		for _, s := range column {
			if s.box != nil {
				s.box.spreadPorts()
			}
		}
		offsets := stack(column)
		for i, s := range column {
			s.y = offsets[i] - offsets[len(offsets)-1]/2
		}
	}
	for round := range levellings {
		// The first rounds share out the slopes. The rest make most links level.
		sharp := round >= levellings/3
		for _, column := range p.columns {
			level(column, sharp)
		}
		for _, column := range slices.Backward(p.columns) {
			level(column, sharp)
		}
	}
	p.straighten()

	top, bottom := math.MaxInt, math.MinInt
	for _, column := range p.columns {
		width, steepest := 0, 0
		for _, s := range column {
			width = max(width, s.width)
			top, bottom = min(top, s.y-s.above), max(bottom, s.y+s.below)
			for _, l := range s.left {
				steepest = max(steepest, l.drop(), -l.drop())
			}
		}
		if p.width > 0 {
			p.width += min(minBend+steepest/4, maxBend)
		}
		for _, s := range column {
			s.x, s.width = p.width, width
		}
		p.width += width
	}
	p.height = bottom - top
	p.move(0, -top)
}

func (p *part) move(right, down int) {
	for _, column := range p.columns {
		for _, s := range column {
			s.x, s.y = s.x+right, s.y+down
		}
	}
}

// spreadPorts gives each link its own point on the box's side, in an order that adds no crossing.
func (b *box) spreadPorts() {
	port := func(i, n int) int {
		span := min(portGap*(n-1), max(0, b.node.Height-2*cornerRoom))
		return span*i/max(1, n-1) - span/2
	}
	slices.SortStableFunc(b.left, func(x, y *link) int { return cmp.Compare(x.left.row, y.left.row) })
	for i, l := range b.left {
		l.rightPort = port(i, len(b.left))
	}
	slices.SortStableFunc(b.right, func(x, y *link) int { return cmp.Compare(x.right.row, y.right.row) })
	for i, l := range b.right {
		l.leftPort = port(i, len(b.right))
	}
}

// drop is how much lower the link's right end is than its left.
func (l *link) drop() int { return l.right.y + l.rightPort - l.left.y - l.leftPort }

// stack returns how far below the first slot each would be, were they packed tight.
func stack(column []*slot) []int {
	offsets := make([]int, len(column))
	for i := 1; i < len(column); i++ {
		offsets[i] = offsets[i-1] + clearance(column[i-1], column[i])
	}
	return offsets
}

// clearance is the least distance between the levels of two neighbours in a column.
func clearance(upper, lower *slot) int {
	gap := lineGap
	switch {
	case upper.box != nil && lower.box != nil:
		gap = boxGap
	case upper.box != nil || lower.box != nil:
		gap = passGap
	case lower.above > 0:
		gap = labelGap
	}
	return upper.below + gap + lower.above
}

// run is a series of slots that touch, and so move as one.
type run struct {
	slots int
	// sum adds up, by weight, the positions that its links ask for.
	sum, weight int
}

func (r run) position() int { return int(math.Round(float64(r.sum) / float64(r.weight))) }

// level moves a column's slots as near to their neighbours' levels as their
// order and sizes allow, by pooling those that would collide. If sharp, the
// links that are nearly level count most.
func level(column []*slot, sharp bool) {
	offsets := stack(column)
	var runs []run
	for i, s := range column {
		r := run{slots: 1}
		ask := func(l *link, shift int) {
			weight := 1
			if sharp {
				weight += 4096 / (1 + max(shift, -shift))
			}
			// A label belongs by the box at its right.
			if l.right.box != nil && l.left.box == nil {
				weight *= 3
			}
			r.sum += weight * (s.y + shift - offsets[i])
			r.weight += weight
		}
		for _, l := range s.left {
			ask(l, -l.drop())
		}
		for _, l := range s.right {
			ask(l, l.drop())
		}
		for len(runs) > 0 && runs[len(runs)-1].position() > r.position() {
			last := runs[len(runs)-1]
			r = run{last.slots + r.slots, last.sum + r.sum, last.weight + r.weight}
			runs = runs[:len(runs)-1]
		}
		runs = append(runs, r)
	}
	i := 0
	for _, r := range runs {
		for range r.slots {
			column[i].y = r.position() + offsets[i]
			i++
		}
	}
}

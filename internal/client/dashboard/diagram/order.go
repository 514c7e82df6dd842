package diagram

import (
	"cmp"
	"slices"
)

// sweeps is how many times order crosses the columns, and comes back.
const sweeps = 12

// side is one of the two sides of a slot.
type side bool

const (
	leftSide  side = false
	rightSide side = true
)

func (s *slot) links(on side) []*link {
	if on == leftSide {
		return s.left
	}
	return s.right
}

func (l *link) end(on side) *slot {
	if on == leftSide {
		return l.left
	}
	return l.right
}

// order sorts each column so that few links cross. A sweep can make things
// worse, so it keeps the best order that it has seen.
func (p *part) order() {
	var best [][]*slot
	fewest := 0
	for sweep := range 2 * sweeps {
		columns, by := slices.All(p.columns), leftSide
		if sweep%2 == 1 {
			columns, by = slices.Backward(p.columns), rightSide
		}
		for _, column := range columns {
			sortByNeighbours(column, by)
		}
		for _, column := range p.columns {
			swapNeighbours(column)
		}
		if n := p.crossings(); best == nil || n < fewest {
			best, fewest = nil, n
			for _, column := range p.columns {
				best = append(best, slices.Clone(column))
			}
		}
		if fewest == 0 {
			break
		}
	}
	p.columns = best
	for _, column := range p.columns {
		number(column)
	}
}

func number(column []*slot) {
	for i, s := range column {
		s.row = i
	}
}

// sortByNeighbours sorts slots by the mean row of what they are linked to on
// one side. A slot with no link there stays in its row.
func sortByNeighbours(column []*slot, on side) {
	mean := make([]float64, len(column))
	var linked []*slot
	for _, s := range column {
		if links := s.links(on); len(links) > 0 {
			sum := 0
			for _, l := range links {
				sum += l.end(on).row
			}
			mean[s.row] = float64(sum) / float64(len(links))
			linked = append(linked, s)
		}
	}
	slices.SortStableFunc(linked, func(a, b *slot) int { return cmp.Compare(mean[a.row], mean[b.row]) })
	for i, s := range column {
		if len(s.links(on)) > 0 {
			column[i], linked = linked[0], linked[1:]
		}
	}
	number(column)
}

// swapNeighbours moves each slot up for as long as that saves crossings.
func swapNeighbours(column []*slot) {
	both := func(upper, lower *slot) int {
		return crossings(upper, lower, leftSide) + crossings(upper, lower, rightSide)
	}
	for next := range column {
		for i := next; i > 0 && both(column[i], column[i-1]) < both(column[i-1], column[i]); i-- {
			column[i-1], column[i] = column[i], column[i-1]
		}
	}
	number(column)
}

// crossings counts how often the links on one side of two slots cross.
func crossings(upper, lower *slot, on side) int {
	n := 0
	for _, a := range upper.links(on) {
		for _, b := range lower.links(on) {
			if a.end(on).row > b.end(on).row {
				n++
			}
		}
	}
	return n
}

func (p *part) crossings() int {
	n := 0
	for _, column := range p.columns {
		for i, upper := range column {
			for _, lower := range column[i+1:] {
				n += crossings(upper, lower, rightSide)
			}
		}
	}
	return n
}

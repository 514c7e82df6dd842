package diagram

import (
	"math"
	"slices"
)

// straightenings bounds the passes of straighten. The first few do nearly all the good.
const straightenings = 6

// straighten removes the steps that level leaves in long lines, which it cannot
// see past, since it moves one column at a time. This moves a whole level
// stretch into line with what it is linked to.
func (p *part) straighten() {
	for range straightenings {
		moved := false
		for _, column := range p.columns {
			for _, s := range column {
				for _, l := range s.right {
					for _, withBoxes := range []bool{false, true} {
						if drop := l.drop(); drop != 0 {
							moved = p.shift(stretch(l.right, withBoxes), -drop) || p.shift(stretch(l.left, withBoxes), drop) || moved
						}
					}
				}
			}
		}
		if !moved {
			return
		}
	}
}

// stretch returns s and the slots that level links join to it.
func stretch(s *slot, withBoxes bool) []*slot {
	slots := []*slot{s}
	for i := 0; i < len(slots); i++ {
		for _, on := range []side{leftSide, rightSide} {
			for _, l := range slots[i].links(on) {
				if next := l.end(on); l.drop() == 0 && (withBoxes || next.box == nil) && !slices.Contains(slots, next) {
					slots = append(slots, next)
				}
			}
		}
	}
	return slots
}

// shift moves the slots down, if there is room and their links then bend less.
func (p *part) shift(slots []*slot, down int) bool {
	for _, s := range slots {
		if column := p.columns[s.column]; down < 0 && s.row > 0 {
			if upper := column[s.row-1]; s.y+down-upper.y < clearance(upper, s) && !slices.Contains(slots, upper) {
				return false
			}
		} else if down > 0 && s.row+1 < len(column) {
			if lower := column[s.row+1]; lower.y-s.y-down < clearance(s, lower) && !slices.Contains(slots, lower) {
				return false
			}
		}
	}
	move := func(by int) {
		for _, s := range slots {
			s.y += by
		}
	}
	before := bends(slots)
	if move(down); bends(slots) < before {
		return true
	}
	move(-down)
	return false
}

// bends scores the slots' links. By square roots, one large bend beats two small ones.
func bends(slots []*slot) int {
	score := 0
	for _, s := range slots {
		for _, on := range []side{leftSide, rightSide} {
			for _, l := range s.links(on) {
				score += int(16 * math.Sqrt(math.Abs(float64(l.drop()))))
			}
		}
	}
	return score
}

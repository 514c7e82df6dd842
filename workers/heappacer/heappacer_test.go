package heappacer

import "testing"

func TestGarbageIsHeldNearTheHeadroomWithinLimits(t *testing.T) {
	for live, want := range map[uint64]int{0: mostPercent, headroom / 4: mostPercent, headroom: 100, 4 * headroom: 25, 100 * headroom: leastPercent} {
		if got := percentFor(live); got != want {
			t.Errorf("with %d bytes in use GOGC is %d; want %d", live, got, want)
		}
	}
}

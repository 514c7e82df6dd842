package heappacer

import "testing"

func TestGarbageFillsTheBudgetAndThenOnlyTheHeadroom(t *testing.T) {
	for live, want := range map[uint64]int{
		0: mostPercent, budget / 10: mostPercent, budget / 2: 100,
		4 * leastHeadroom: 25, 5 * leastHeadroom: 20, 100 * leastHeadroom: leastPercent,
	} {
		if got := percentFor(live); got != want {
			t.Errorf("with %d bytes in use GOGC is %d; want %d", live, got, want)
		}
	}
}

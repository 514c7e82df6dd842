package lists_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/muster-ha/muster/internal/base/lists"
)

func even(n int) bool { return n%2 == 0 }

// Stored records depend on this: nil is written as null, and empty as [].
func TestMapKeepsNilAndEmptyApart(t *testing.T) {
	if got := lists.Map(nil, strconv.Itoa); got != nil {
		t.Errorf("nil became %#v", got)
	}
	if got := lists.Map([]int{}, strconv.Itoa); got == nil || len(got) > 0 {
		t.Errorf("empty became %#v", got)
	}
	if got := lists.Map([]int{2, 1}, strconv.Itoa); !slices.Equal(got, []string{"2", "1"}) {
		t.Errorf("got %q", got)
	}
}

func TestFilterLeavesItsArgumentAlone(t *testing.T) {
	numbers := []int{1, 4, 3, 2}
	if got := lists.Filter(numbers, even); !slices.Equal(got, []int{4, 2}) || !slices.Equal(numbers, []int{1, 4, 3, 2}) {
		t.Errorf("got %v, and left %v", got, numbers)
	}
	if got := lists.Filter([]int{1}, even); got != nil {
		t.Errorf("got %#v; want nil", got)
	}
}

func TestFindReturnsTheFirstMatch(t *testing.T) {
	if got, found := lists.Find([]int{1, 4, 2}, even); got != 4 || !found {
		t.Errorf("got %d, %t", got, found)
	}
	if got, found := lists.Find([]int{1}, even); got != 0 || found {
		t.Errorf("got %d, %t", got, found)
	}
}

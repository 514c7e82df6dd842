package attempt

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

func TestAPlaceThatKeepsRefusingGivesWayToAFullerOne(t *testing.T) {
	for _, places := range [][]plugins.Candidate{
		{{ID: "empty", Create: true}, {ID: "fuller", Create: true}},
		{{Create: true, Hardware: plugins.Hardware{Zone: "empty"}}, {Create: true, Hardware: plugins.Hardware{Zone: "fuller"}}},
	} {
		var prefer Preference
		var memory Memory
		prefer.Add(places[1])
		for _, want := range places {
			prefer.Failed = memory.preference(time.Time{}).Failed
			got, _ := Choose(places, prefer)
			if failureKey(got) != failureKey(want) {
				t.Fatalf("chose %+v, want %+v", got, want)
			}
			memory.missed(got, plugins.Errorf(plugins.NoCapacity, "full"), time.Time{})
		}
	}
}

package attempt

import (
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestChooseLeavesWhatAnotherMachineWasPromised(t *testing.T) {
	node := func(name, zone string) plugins.Candidate {
		return plugins.Candidate{ID: "id-" + name, Name: name, Hardware: plugins.Hardware{Zone: zone}}
	}
	a1, a2, b1 := node("a1", "a"), node("a2", "a"), node("b1", "b")
	for name, c := range map[string]struct {
		promised   plugins.Placement
		candidates []plugins.Candidate
		want       plugins.Candidate
	}{
		"nothing":               {plugins.Placement{}, []plugins.Candidate{a1, a2, b1}, a1},
		"a host":                {plugins.Placement{Host: "A1.maas"}, []plugins.Candidate{a1, a2}, a2},
		"a system id":           {plugins.Placement{Instance: "id-a1"}, []plugins.Candidate{a1, a2}, a2},
		"a zone":                {plugins.Placement{Zone: "a"}, []plugins.Candidate{a1, a2, b1}, b1},
		"the zone of a host":    {plugins.Placement{Host: "a1"}, []plugins.Candidate{a1, a2, b1}, b1},
		"unless it is the last": {plugins.Placement{Host: "a1"}, []plugins.Candidate{a1}, a1},
	} {
		got, _ := Choose(c.candidates, Preference{Usage: Usage{Promised: []plugins.Placement{c.promised}}})
		if got.ID != c.want.ID {
			t.Errorf("%s: chose %s; want %s", name, got.Name, c.want.Name)
		}
	}
}

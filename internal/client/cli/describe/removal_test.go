package describe

import (
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestARemovalNamesItsUnits(t *testing.T) {
	for want, units := range map[string][]string{
		"will remove machine 3, releasing node3":                        nil,
		"will remove machine 3 with unit db/0, releasing node3":         {"db/0"},
		"will remove machine 3 with units db/0, web/1, releasing node3": {"db/0", "web/1"},
	} {
		if got := Removal("will remove", &musterv1.Removal{Machine: "3", DisplayName: "node3", Units: units}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

package domain

import (
	"strings"
	"testing"
)

// After a recovery, the node on record may have gone to another machine.
func TestAHoldThreatensNoNodeThatTheMachineHasLost(t *testing.T) {
	for _, life := range []Life{Alive, Dying, Dead} {
		attempt := Attempt{Claim: "claim", Phase: Booting, Instance: Instance{ID: "node-a"}, Lost: true}
		hold := ExplainHold("prod", Machine{Key: MachineKey{ID: "4"}, Life: life, Held: true}, attempt)
		if !strings.Contains(hold.Reason, "no longer has node-a") || !strings.Contains(hold.Remedy, `"muster remove-machine -m prod 4"`) ||
			strings.Contains(hold.Remedy, "node") {
			t.Errorf("%s: %+v", life, hold)
		}
	}
}

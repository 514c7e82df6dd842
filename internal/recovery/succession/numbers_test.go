package succession

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestARecoveryLeavesFreeTheNumbersThatItMayHaveMissed(t *testing.T) {
	next := map[domain.ModelUUID]int{"model": 4}
	if skip := RecoverySkip(next, []plugins.Instance{{Mark: plugins.Mark{Model: "model", Machine: "5"}}}); skip != 2 {
		t.Errorf("with machine 5 listed, it skips %d", skip)
	}
	if skip := RecoverySkip(next, nil); skip != numberMargin {
		t.Errorf("with no listing, it skips %d", skip)
	}
}

package attempt

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestNothingIsCreatedWhileANodeRests(t *testing.T) {
	missed := &domain.Failure{Message: "no longer free"}
	prefer := Preference{Resting: map[string]*domain.Failure{"node": missed}}
	candidates := []plugins.Candidate{{ID: "host", Create: true}, {ID: "node"}}
	if chosen, found := Choose(candidates, prefer); found {
		t.Errorf("chose %s", chosen.ID)
	}
	if why := prefer.awaited(candidates); why != missed {
		t.Errorf("waits for %v", why)
	}
	if _, found := Choose(candidates[:1], prefer); !found {
		t.Error("waits for a node that is not on offer")
	}
}

package attempt

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// unnamedMachine has started, unknown to the log that its cluster was recovered from.
func unnamedMachine(doubt domain.Doubt, cloud *blindCloud) *oneMachine {
	started := domain.Machine{Life: domain.Alive, Agent: &domain.Agent{}}
	return newMachine(started, domain.Attempt{Phase: domain.Joined, Candidate: plugins.Candidate{Create: true}, Doubt: doubt}, cloud)
}

func TestASweepSparesAnInstanceThatHasYetToBeIdentified(t *testing.T) {
	// The lookups come back between two tries at identifying it, when a sweep is due.
	cloud := &blindCloud{inspects: true, blind: true, held: []plugins.InstanceID{"node"}}
	m := unnamedMachine(domain.Doubt{Acquire: true}, cloud)
	m.run(t, sweepInterval-time.Second)
	cloud.blind = false
	m.run(t, time.Hour)
	if attempt := m.record.Attempts[0]; attempt.Instance.ID != "node" || attempt.Doubt.Any() || len(cloud.held) != 1 {
		t.Errorf("the attempt is %+v, and the cloud holds %v", attempt, cloud.held)
	}
}

func TestAnIdentifiedClaimIsSweptForASecondInstance(t *testing.T) {
	cloud := &blindCloud{inspects: true, held: []plugins.InstanceID{"node", "surplus"}}
	m := unnamedMachine(domain.Doubt{}, cloud)
	m.run(t, time.Hour)
	if !slices.Equal(cloud.held, []plugins.InstanceID{m.record.Attempts[0].Instance.ID}) {
		t.Errorf("the attempt is %+v, and the cloud holds %v", m.record.Attempts[0], cloud.held)
	}
}

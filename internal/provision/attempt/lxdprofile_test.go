package attempt

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestAPluginThatWouldIgnoreAProfileIsNotAskedForAnInstance(t *testing.T) {
	claimed := domain.Attempt{Phase: domain.Claimed, Candidate: plugins.Candidate{Create: true}}
	m := newMachine(domain.Machine{Life: domain.Alive}, claimed, &blindCloud{inspects: true})
	m.spec.LXDProfile = &plugins.LXDProfile{Config: map[string]string{"security.nesting": "true"}}
	m.run(t, time.Second)
	if failure := m.record.Attempts[0].Failure; !m.record.Machine.Halted || failure == nil || !strings.Contains(failure.Message, "add-plugin") {
		t.Errorf("got %+v, with the failure %+v", m.record.Machine, failure)
	}
}

package attempt

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestATimeoutKeepsWhatABootWasWaitingFor(t *testing.T) {
	job := Job{Provisioning: domain.Provisioning{Machine: &domain.Machine{Life: domain.Alive, Claim: "c"}}, Timeout: time.Hour}
	for state, want := range map[plugins.State]string{
		plugins.StateBooting: "(1h0m0s); the cloud last said: waiting for an address",
		plugins.StateRunning: "(1h0m0s)",
	} {
		booting := domain.Attempt{Claim: "c", Phase: domain.Booting, Instance: plugins.Instance{ID: "i", State: state, Message: "waiting for an address"}}
		if failure := advance(job, booting, &claimMemory{}, time.Time{}).Failure; failure == nil || !strings.HasSuffix(failure.Message, want) {
			t.Errorf("%s: got %+v, want it to end in %q", state, failure, want)
		}
	}
}

package upgradecmd

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

func TestAWaitEndsWhenNothingMoreWillHappen(t *testing.T) {
	coming, down := &musterv1.Straggler{Machine: "1"}, &musterv1.Straggler{Machine: "2", Down: true}
	failed := &musterv1.Straggler{Machine: "3", Version: "1.0.0", Failure: "crash"}
	behind := func(machines ...*musterv1.Straggler) *musterv1.GetUpgradeResponse {
		return &musterv1.GetUpgradeResponse{TargetVersion: "2.0.0", Behind: machines}
	}
	stopped := behind(coming, failed)
	stopped.Stopped = true
	for _, test := range []struct {
		progress *musterv1.GetUpgradeResponse
		state    wait.State
		text     string
		stalled  bool
	}{
		{behind(), wait.Reached, "runs 2.0.0", false},
		{behind(coming, down, failed), wait.Waiting, "machine 1", false},
		{behind(down, failed), wait.Failed, "machine 3 went back to 1.0.0: crash", false},
		{behind(down), wait.Waiting, "machine 2 (down)", true},
		{stopped, wait.Failed, "has stopped", false},
		{&musterv1.GetUpgradeResponse{TargetVersion: "2.0.0", Message: "under way"}, wait.Waiting, "under way", false},
		{&musterv1.GetUpgradeResponse{TargetVersion: "3.0.0"}, wait.Failed, "started an upgrade to 3.0.0", false},
	} {
		verdict := judge("prod", "2.0.0", test.progress)
		if got := verdict.Subjects[0]; got.State != test.state || !strings.Contains(got.Text, test.text) || (verdict.Stalled != "") != test.stalled {
			t.Errorf("%v: got %+v", test.progress, verdict)
		}
	}
}

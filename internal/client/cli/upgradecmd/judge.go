package upgradecmd

import (
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/cli/wait"
)

// judge says how far a model has come toward a release. A machine that has
// failed ends the wait only when no other is on its way.
func judge(model, target string, progress *musterv1.GetUpgradeResponse) wait.Verdict {
	var coming, down, failures []string
	for _, machine := range progress.GetBehind() {
		switch id := machine.GetMachine(); {
		case machine.GetFailure() != "":
			failures = append(failures, fmt.Sprintf("machine %s went back to %s: %s", id, machine.GetVersion(), machine.GetFailure()))
		case machine.GetDown():
			down = append(down, id)
		default:
			coming = append(coming, id)
		}
	}
	verdict := func(state wait.State, format string, args ...any) wait.Verdict {
		return wait.Verdict{Subjects: []wait.Subject{{Name: "model " + model, State: state, Text: fmt.Sprintf(format, args...)}}}
	}
	switch {
	case progress.GetTargetVersion() != target:
		return verdict(wait.Failed, "someone has started an upgrade to %s instead", progress.GetTargetVersion())
	case progress.GetStopped():
		return verdict(wait.Failed, "the upgrade to %s has stopped: %s", target, lists.Abridge(failures, "; ", describe.MaxListed))
	case progress.GetMessage() != "":
		return verdict(wait.Waiting, "%s", progress.GetMessage())
	case len(coming) > 0:
		return verdict(wait.Waiting, "waiting for %s", describe.MachineList(coming))
	case len(failures) > 0:
		return verdict(wait.Failed, "%s", lists.Abridge(failures, "; ", describe.MaxListed))
	case len(down) > 0:
		stalled := verdict(wait.Waiting, "waiting for %s (down)", describe.MachineList(down))
		stalled.Stalled = fmt.Sprintf("model %s runs %s except on %s (down); an agent upgrades itself when it comes back", model, target, describe.MachineList(down))
		return stalled
	default:
		return verdict(wait.Reached, "runs %s", target)
	}
}

package upgrader

import (
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/trial"
)

// maxTries ends the trials of a release that takes its machine down each time.
const maxTries = 3

// next returns the trial that an order calls for, or why there is to be none.
// Both are zero if there is nothing to do. order may be nil.
func next(order *musterv1.AgentUpgrade, running, arch string, last trial.Record) (_ trial.Record, failure string) {
	if order == nil || order.GetVersion() == running {
		return trial.Record{}, ""
	}
	digest, err := domain.ParseDigest(order.GetAgents()[arch])
	if err != nil {
		return trial.Record{}, "the controller has no agent of that release for " + arch
	}
	wanted := trial.Record{
		Version: order.GetVersion(), Round: int(order.GetRound()), SHA256: digest,
		HealthTimeout: order.GetHealthTimeout().AsDuration(), Tries: 1,
	}
	switch triedBefore := last.Round == wanted.Round && last.SHA256 == wanted.SHA256; {
	case !triedBefore:
	case last.Failure != "":
		return trial.Record{}, last.Failure
	case last.Tries >= maxTries:
		return trial.Record{}, fmt.Sprintf("the agent was stopped in each of %d trials", last.Tries)
	default:
		wanted.Tries = last.Tries + 1
	}
	return wanted, ""
}

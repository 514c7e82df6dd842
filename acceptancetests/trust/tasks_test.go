package trust

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

func TestAMachineReachesOnlyItsOwnTasks(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ours")
	ours := adminPapers(t, c)
	c.MustRun(t, "deploy", testcharm.Named("vault").With(testcharm.Files{"actions.yaml": "unseal:\n"}).Folder(t), "-n", "2", "--wait")
	status := c.Status(t)
	agents, incarnations := map[string]caller{}, map[string]string{}
	for _, unit := range []string{"vault/0", "vault/1"} {
		node := c.Node(t, status.Unit(unit).Machine)
		agents[unit] = ours.as(agentPapers(t, node))
		node.PowerCut(t)
		incarnations[unit] = incarnationOf(t, agents[unit], unit)
	}
	c.MustRun(t, "run", "vault/0", "unseal", "key=hunter2", "--background")
	start := func(as, unit, attempt string) answer {
		return agents[as].call(t, "UnitService/StartTask", fmt.Sprintf(`{"unit": %q, "incarnation": %q, "task": 2, "attempt": %q}`, unit, incarnations[unit], attempt))
	}
	for _, unit := range []string{"vault/0", "vault/1"} {
		start("vault/1", unit, "first").want(t, "starting another machine's task", notFound)
		agents["vault/1"].call(t, "UnitService/LogTask", fmt.Sprintf(`{"unit": %q, "task": 2, "text": "hello"}`, unit)).want(t, "logging to it", notFound)
	}
	if err := holds(start("vault/0", "vault/0", "first").want(t, "starting its own", succeeded).body, "hunter2"); err != nil {
		t.Error(err)
	}
	start("vault/0", "vault/0", "second").want(t, "starting it again", "failed_precondition")
}

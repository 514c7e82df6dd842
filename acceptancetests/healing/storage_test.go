package healing

import (
	"os"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestAControllerOutlivesTroubleWithItsDisk(t *testing.T) {
	t.Parallel()
	all := []string{"0", "1", "2"}
	c := bootstrap(t)
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, all...)
	nodes := c.nodes(t)
	wantWhole := func(t *testing.T) {
		t.Helper()
		c.WaitForControllers(t, all...)
		c.waitForInstances(t, all...)
		probe.WaitForSameState(t, nodes["0"], nodes["1"], nodes["2"])
	}

	step(t, "a full one stops its replica until there is room", func(t *testing.T) {
		victim := c.shape(t).leader()
		agent := probe.Agent(t, nodes[victim])
		makeRoom := probe.FillDisk(t, nodes[victim])
		c.wantWrite(t, 7)
		c.waitForShape(t, "it to show as down", func(s shape) bool {
			return s.machine(victim).GetController().GetHaState() == musterv1.HAState_HA_STATE_DOWN
		})
		c.wantWrite(t, 8)

		makeRoom()
		wantWhole(t)
		says(t, runbook.Follow(t, c.Cluster, "A controller's disk is full", nil), "ha-enabled")
		if now := probe.Agent(t, nodes[victim]); now != agent {
			t.Errorf("the agent was process %d, and is %d", agent, now)
		}
	})

	step(t, "without its replica it comes back under a new member id", func(t *testing.T) {
		before := c.shape(t)
		victim := before.leader()
		old := before.member(victim)
		nodes[victim].PowerCut(t)
		if err := os.RemoveAll(probe.ReplicaDir(nodes[victim])); err != nil {
			t.Fatal(err)
		}
		nodes[victim].PowerOn(t)

		c.waitForShape(t, "a new id to vote in place of the old", func(s shape) bool {
			hasOld := slices.ContainsFunc(s.GetMembers(), func(m *musterv1.Member) bool { return m.GetId() == old })
			return !hasOld && slices.Equal(s.voters(), all)
		})
		wantWhole(t)
	})
}

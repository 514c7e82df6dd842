package presence

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	started = musterv1.AgentState_AGENT_STATE_STARTED
	down    = musterv1.AgentState_AGENT_STATE_DOWN
)

func wantAgent(t *testing.T, got *musterv1.AgentStatus, state musterv1.AgentState, since time.Time) {
	t.Helper()
	if got.GetState() != state || !got.GetSince().AsTime().Equal(since) {
		t.Fatalf("the agent is %s since %v; want %s since %v", got.GetState(), got.GetSince().AsTime(), state, since)
	}
}

// wantDown checks both status and doctor.
func wantDown(t *testing.T, c *harness.Cluster, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if got := agentOf(t, c, id).GetState(); got != down {
			t.Fatalf("machine %s is %s", id, got)
		}
		must(t, has(c.MustFail(t, "doctor", "--wide").Stdout, `"muster remove-machine -m controller `+id+`"`))
	}
}

func TestDownLastsUntilTheAgentAttaches(t *testing.T) {
	t.Parallel()
	c, nodes := threeControllers(t)
	first, untouched := agentOf(t, c, "3").GetSince().AsTime(), agentOf(t, c, "4").GetSince().AsTime()
	var wentDown time.Time
	var dead string

	step(t, "a change of leader takes nothing back", func(t *testing.T) {
		dead = c.Leader(t)
		nodes["3"].PowerCut(t)
		c.WaitForAgents(t, "down", "3")
		if wentDown = agentOf(t, c, "3").GetSince().AsTime(); !wentDown.After(first) {
			t.Fatalf("down since %v, when it started", wentDown)
		}
		nodes[dead].PowerCut(t)
		wantAgent(t, agentOf(t, c, "3"), down, wentDown)
		wantAgent(t, agentOf(t, c, "4"), started, untouched)
	})
	step(t, "a controller that has been replaced stays down", func(t *testing.T) {
		c.WaitForAgents(t, "down", dead)
		died := agentOf(t, c, dead).GetSince().AsTime()
		c.MustRun(t, "controller-config", "ha-replace-after=1s")
		c.WaitFor(t, "it to lose its role", func(s harness.Status) error {
			wantAgent(t, agentOf(t, c, dead), down, died)
			return has("vote: "+s.Machines[dead].Vote+".", "vote: .")
		})
		c.MustRun(t, "controller-config", "--reset", "ha-replace-after")
		wantDown(t, c, dead)
		c.MustRun(t, "remove-machine", dead, "--no-prompt", "--wait")
		delete(nodes, dead)
	})

	controllers := slices.DeleteFunc([]string{"0", "1", "2", "5"}, func(id string) bool { return id == dead })
	c.WaitForControllers(t, controllers...)
	nodes["5"] = c.Node(t, "5")
	step(t, "every controller says since when a machine is back", func(t *testing.T) {
		nodes["3"].PowerOn(t)
		c.WaitForAgents(t, "started", "3")
		back := agentOf(t, c, "3").GetSince().AsTime()
		if !back.After(wentDown) {
			t.Fatalf("started since %v, and it went down at %v", back, wentDown)
		}
		for _, address := range c.Show(t).Details.APIEndpoints {
			wantAgent(t, agentOf(t, c, "3", address), started, back)
		}
	})
	step(t, "without quorum, status has what was known, and commands say why they fail", func(t *testing.T) {
		nodes["3"].PowerCut(t)
		c.WaitForAgents(t, "down", "3")
		nodes[controllers[1]].PowerCut(t)
		nodes[controllers[2]].PowerCut(t)
		for _, command := range [][]string{
			{"exec", "--machine", "4", "true"},
			{"engine-report", "4"},
			{"create-backup", "--unencrypted", "--filename", c.Home + "/backup"},
			{"add-plugin", harness.Binary(t, "muster-provider-local")},
		} {
			must(t, has(c.MustFail(t, command...).Stderr, "no quorum: 2 of 3"))
		}
		if agent := c.Status(t).Machines["3"].Agent; agent.Current != "down" {
			t.Errorf("machine 3 is %+v", agent)
		}
	})
	step(t, "a recovery brings nobody back", func(t *testing.T) {
		survivor := nodes[controllers[0]]
		survivor.PowerCut(t)
		runbook.Follow(t, c, "A majority is down", map[string]string{"DIR": survivor.Dir})
		survivor.PowerOn(t)
		wantDown(t, c, "3", controllers[1], controllers[2])
		c.MustRun(t, "remove-machine", controllers[1], controllers[2], "--no-prompt", "--wait")
		c.WaitForAgents(t, "started", "4")
	})
	step(t, "nor does a restore", func(t *testing.T) {
		backup := c.Home + "/backup"
		c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
		nodes[controllers[0]].PowerCut(t)
		c.MustRun(t, "restore-backup", backup, "--no-prompt")
		wantDown(t, c, "3", controllers[0])
		c.MustRun(t, "remove-machine", controllers[0], "--no-prompt", "--wait")
		c.WaitForAgents(t, "started", "4")
		c.MustRun(t, "kill-controller", "test", "--no-prompt")
	})
}

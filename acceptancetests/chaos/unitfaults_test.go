package chaos

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
)

// unitFault is aimed at a moment in a unit's hook or commit. It reports whether
// the evidence shows that it came at that moment.
type unitFault struct {
	name  string
	cause func(t *testing.T, c *counter, unit string, random *rand.Rand) (hit bool)
}

var unitFaults = []unitFault{
	{"kill an agent in a hook", killAgentInHook},
	{"kill the leader once it has logged a commit that no follower has acknowledged", killLeaderWithCommitLogged},
	{"kill the leader and the agent while a commit is on its way", killBothWithCommitSaved},
	{"kill an agent at a random moment", func(t *testing.T, c *counter, unit string, random *rand.Rand) bool {
		c.changeConfig(t)
		pauseAtRandom(random)
		c.restartAgent(t, machineOf[unit])
		return true
	}},
	{"kill the leader at a random moment", func(t *testing.T, c *counter, _ string, random *rand.Rand) bool {
		leader, _ := c.roles(t)
		c.changeConfig(t)
		pauseAtRandom(random)
		leader.PowerCut(t)
		leader.PowerOn(t)
		return true
	}},
}

// pauseAtRandom lasts about as long as the hooks that one command brings.
func pauseAtRandom(random *rand.Rand) { time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond) }

// killAgentInHook never releases the hook, so the next agent must end it before the retry.
func killAgentInHook(t *testing.T, c *counter, unit string, _ *rand.Rand) bool {
	c.restartAgent(t, c.holdInConfigChanged(t, unit).machine)
	return true
}

// killLeaderWithCommitLogged leaves the entry in the followers' sockets. So it
// may take effect after its leader has died, while the agent sends it again.
func killLeaderWithCommitLogged(t *testing.T, c *counter, unit string, _ *rand.Rand) bool {
	leader, followers := c.attachToLeader(t, machineOf[unit])
	held := c.holdInConfigChanged(t, unit)
	log := probe.RaftLog(t, leader)
	for _, follower := range followers {
		follower.Freeze(t)
	}
	c.release(t, held)
	c.awaitSavedCommit(t, held)
	// The commit never arrives if the leader has stepped down already.
	logged := false
	for deadline := time.Now().Add(time.Second); !logged && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		logged = fileHolds(t, log, held.id)
	}
	applied := hasApplied(t, leader, held)
	leader.PowerCut(t)
	for _, follower := range followers {
		follower.Thaw(t)
	}
	leader.PowerOn(t)
	return logged && !applied
}

// attachToLeader restarts any follower that a machine's agent is connected to, until the agent has only the leader.
func (c *counter) attachToLeader(t *testing.T, machine string) (leader harness.Node, followers []harness.Node) {
	t.Helper()
	harness.Eventually(t, "the agent to choose the leader", func() error {
		leader, followers = c.roles(t)
		for _, follower := range followers {
			if probe.Calls(t, c.agents[machine], follower) {
				follower.PowerCut(t)
				follower.PowerOn(t)
				return errors.New("it chose a follower")
			}
		}
		if !probe.Calls(t, c.agents[machine], leader) {
			return errors.New("it has no connection")
		}
		return nil
	})
	return leader, followers
}

// killBothWithCommitSaved leaves the commit nowhere but on the agent's disk.
func killBothWithCommitSaved(t *testing.T, c *counter, unit string, _ *rand.Rand) bool {
	held := c.holdInConfigChanged(t, unit)
	leader, followers := c.roles(t)
	leader.Freeze(t)
	c.release(t, held)
	c.awaitSavedCommit(t, held)
	leader.PowerCut(t)
	c.killAgent(t, held.machine)
	// The followers may have elected another leader in time to take it.
	hit := !slices.ContainsFunc(followers, func(follower harness.Node) bool { return fileHolds(t, probe.RaftLog(t, follower), held.id) })
	leader.PowerOn(t)
	c.agents[held.machine].PowerOn(t)
	return hit
}

// awaitSavedCommit waits until the agent has the run's outcome on disk, after which it may not be lost.
func (c *counter) awaitSavedCommit(t *testing.T, r *hookRun) {
	t.Helper()
	record := filepath.Join(c.agents[r.machine].Dir, "units", "unit-"+strings.ReplaceAll(r.unit, "/", "-"), "state.json")
	c.await(t, "the agent to save the commit of "+r.String(), func(j journal) bool { return fileHolds(t, record, r.id) || j.landed(r) })
	c.note(t, r.id, "saved")
}

// fileHolds finds a run's commit by its id, which the hook gave to state-set.
func fileHolds(t *testing.T, path, runID string) bool {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return bytes.Contains(content, []byte(runID))
}

func hasApplied(t *testing.T, controller harness.Node, r *hookRun) bool {
	t.Helper()
	return countRows(t, controller, "SELECT count(*) FROM unit_state WHERE instr(record, ?)", r.id) > 0
}

package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var livesFlag = flag.Int("lives", defaultLives, "how many applications to deploy, disturb and remove")

// mostTries is how often a fault may miss its moment before the test gives up.
const mostTries = 20

func TestFaultsLoseAndRepeatNoHooksChanges(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*seedFlag, rand.Uint64())
	// Not t.Log, which a timeout would lose.
	fmt.Printf("chaos: -seed %d -lives %d\n", seed, *livesFlag)
	random := rand.New(rand.NewPCG(seed, 0))
	s := newSite(t)
	hits, tries := make([]int, len(unitFaults)), make([]int, len(unitFaults))

	for life := 1; life <= *livesFlag; life++ {
		// Every hook changes the unit's state, so commits are never far apart.
		c := newCounter(t, s, fmt.Sprint("life", life), "--config", "update-status-hook-interval=2s")
		deployAndKillAnAgent(t, c, random)
		for _, i := range random.Perm(len(unitFaults)) {
			for try := 1; hits[i] < life; try++ {
				if try > mostTries {
					t.Fatalf("%q missed its moment %d times", unitFaults[i].name, mostTries)
				}
				unit := counterUnits[random.IntN(len(counterUnits))]
				t.Logf("%s: %s (%s)", c.model, unitFaults[i].name, unit)
				if tries[i]++; unitFaults[i].cause(t, c, unit, random) {
					hits[i]++
				}
				c.settle(t, counterUnits...)
			}
		}
		removeAUnitAndKillTheLeader(t, c, random)
		removeAndKillAnAgent(t, c, random)
		c.checkAfterRemoval(t)
		j := c.journal(t)
		t.Logf("%s: %d hooks ran, and is-leader said yes %d times", c.model, len(j.runs), len(j.leads))
		c.MustRun(t, "destroy-model", c.model, "--no-prompt")
	}
	for i, fault := range unitFaults {
		t.Logf("%d times in %d tries: %s", hits[i], tries[i], fault.name)
	}
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// deployAndKillAnAgent leaves the retry to the agent.
func deployAndKillAnAgent(t *testing.T, c *counter, random *rand.Rand) {
	reached := c.hold(t, "counter/1", oneOf(random, "data-storage-attached", "install", "config-changed", "start"))
	c.deploy(t)
	held := reached()
	t.Logf("%s: kill the agent in %s", c.model, held)
	c.restartAgent(t, held.machine)
	c.await(t, "the retry", func(j journal) bool {
		return slices.ContainsFunc(j.runsOf(held.unit), func(r *hookRun) bool { return r.hook == held.hook && r.ended })
	})
	c.settle(t, counterUnits...)
}

func removeAUnitAndKillTheLeader(t *testing.T, c *counter, random *rand.Rand) {
	t.Logf("%s: kill the leader while counter/0 resigns", c.model)
	leader, _ := c.roles(t)
	c.note(t, "counter/0", "removed")
	c.MustRun(t, "remove-unit", "counter/0", "--no-prompt")
	pauseAtRandom(random)
	leader.PowerCut(t)
	leader.PowerOn(t)
	c.await(t, "another unit to lead", func(j journal) bool { return j.leads[len(j.leads)-1].unit != "counter/0" })
}

func removeAndKillAnAgent(t *testing.T, c *counter, random *rand.Rand) {
	reached := c.hold(t, "counter/1", oneOf(random, "data-storage-detaching", "stop", "remove"))
	c.remove(t)
	held := reached()
	t.Logf("%s: kill the agent in %s", c.model, held)
	c.restartAgent(t, held.machine)
}

func TestFaultsNeverGiveAnApplicationTwoLeaders(t *testing.T) {
	t.Parallel()
	c := newCounter(t, newSite(t), "frozen")
	c.deploy(t)
	c.settle(t, counterUnits...)

	// The raft leader that said yes dies, and its successor knows nothing of that promise.
	leader, _ := c.roles(t)
	held := c.holdInConfigChanged(t, "counter/0")
	c.agents[held.machine].Freeze(t)
	leader.PowerCut(t)
	leader.PowerOn(t)
	c.await(t, "another unit to lead", func(j journal) bool { return j.leads[len(j.leads)-1].unit != held.unit })

	// The hook wakes in the belief that it leads, and calls leader-set and is-leader.
	c.touch(t, "lead-again-"+held.id)
	c.release(t, held)
	c.agents[held.machine].Thaw(t)
	c.settle(t, counterUnits...)
	if !slices.ContainsFunc(c.journal(t).runs, func(r *hookRun) bool { return r.id == held.id && r.leaderSetRefused }) {
		t.Errorf("leader-set was not refused in %s", held)
	}
	c.remove(t)
	c.checkAfterRemoval(t)
}

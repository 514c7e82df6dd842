package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestEveryCommandWorksWithAnyOneControllerOff(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	nodes := nodesOf(t, c, "0", "1", "2")

	// The leader goes first, so that at least one round includes an election.
	leader := c.Leader(t)
	for _, victim := range append([]string{leader}, without([]string{"0", "1", "2"}, leader)...) {
		step(t, "machine "+victim, func(t *testing.T) {
			nodes[victim].PowerCut(t)

			id := addMachine(t, c, "--wait")
			wantOutput(t, c.MustRun(t, "show-machine", id), "started")
			wantOutput(t, c.MustRun(t, "machines"), "started")
			wantOutput(t, c.MustRun(t, "enable-ha"), "maintaining machines: 0, 1, 2\n")
			wantOutput(t, c.MustRun(t, "controllers", "--refresh"), c.Name)
			c.MustRun(t, "model-config", "provisioning-retries=1"+victim)
			wantConfig(t, c, "model-config", "provisioning-retries", "1"+victim)
			c.MustRun(t, "controller-config", "ha-replace-after=never")
			wantConfig(t, c, "controller-config", "ha-replace-after", "never")
			remove(t, c, id)
			wantMachines(t, c, "0", "1", "2")

			status := c.WaitForAgents(t, "down", victim)
			wantList(t, "voters", status.WithVote("has-vote"), "0", "1", "2")
			waitForHAStatus(t, c, victim, "down, lost connection")

			nodes[victim].PowerOn(t)
			c.WaitForControllers(t, "0", "1", "2")
		})
	}
}

func TestFrozenLeaderIsReplacedAndDoesNoHarmWhenItWakes(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	leader := c.Node(t, c.Leader(t))

	leader.Freeze(t)
	id := addMachine(t, c, "--wait")
	leader.Thaw(t)

	c.WaitForControllers(t, "0", "1", "2")
	c.WaitForAgents(t, "started", id)
	wantMachines(t, c, "0", "1", "2", id)
}

func TestKillingTheLeaderLosesAndDoublesNoWrite(t *testing.T) {
	t.Parallel()
	const writes, beforeTheKill, goWriters = 24, 10, 3
	c := threeControllers(t)
	c.MustRun(t, "model-config", slowBoot)
	leader := c.Node(t, c.Leader(t))

	// Each write has constraints of its own, by which its machine can be told.
	var (
		queue        = make(chan string)
		writers      sync.WaitGroup
		mu           sync.Mutex
		acknowledged = map[string][]string{}
	)
	startWriter := func(write func(constraints string) ([]string, error)) {
		writers.Go(func() {
			for constraints := range queue {
				ids, err := write(constraints)
				if err != nil {
					t.Errorf("adding the machine with %s: %v", constraints, err)
					continue
				}
				mu.Lock()
				acknowledged[constraints] = ids
				mu.Unlock()
			}
		})
	}
	finish := sync.OnceFunc(func() {
		close(queue)
		writers.Wait()
	})
	defer finish()
	for range goWriters {
		client, ctx := c.Dial(t), harness.Context(t)
		startWriter(func(constraints string) ([]string, error) {
			response, err := client.Machines().AddMachines(ctx, &musterv1.AddMachinesRequest{Model: model, Constraints: constraints})
			return response.GetMachines(), err
		})
	}
	startWriter(func(constraints string) ([]string, error) {
		result := c.Run(t, "add-machine", "--constraints", constraints)
		if result.Code != 0 {
			return nil, fmt.Errorf("the command failed:\n%s", result)
		}
		return created(result), nil
	})
	for i := range writes {
		if i == beforeTheKill {
			leader.PowerCut(t)
		}
		queue <- fmt.Sprintf("cores=%d", i+1)
	}
	finish()

	leader.PowerOn(t)
	status := c.WaitForControllers(t, "0", "1", "2")
	stored := map[string][]string{}
	for _, id := range without(status.IDs(), "0", "1", "2") {
		constraints := status.Machines[id].Constraints
		stored[constraints] = append(stored[constraints], id)
	}
	if diff := cmp.Diff(acknowledged, stored); diff != "" || len(status.Machines) != 3+writes {
		t.Errorf("%d machines after %d writes (-acknowledged +stored):\n%s", len(status.Machines), writes, diff)
	}
	wantMachines(t, c, status.IDs()...)
}

func TestColdRestartOfEveryMachine(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	addMachine(t, c, "--wait")
	c.MustRun(t, "model-config", "provisioning-retries=9")
	instances := c.Instances()

	restart(t, nodesOf(t, c, "0", "1", "2", "3"))

	c.WaitForControllers(t, "0", "1", "2")
	c.WaitForAgents(t, "started", "3")
	wantList(t, "instances", c.Instances(), instances...)
	wantConfig(t, c, "model-config", "provisioning-retries", "9")
	addMachine(t, c, "--wait")
	wantMachines(t, c, "0", "1", "2", "3", "4")
}

func TestWithoutQuorum(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	nodes := nodesOf(t, c, "0", "1", "2")
	survivor := c.Leader(t)
	lost := without([]string{"0", "1", "2"}, survivor)
	for _, id := range lost {
		nodes[id].PowerCut(t)
	}

	readsAreStaleAndWritesFail := func(t *testing.T) {
		harness.Eventually(t, "status to say that it is stale", func() error {
			if result := c.Run(t, "status"); result.Code != 0 || !saysStale(result) {
				return fmt.Errorf("got:\n%s", result)
			}
			return nil
		})
		wantList(t, "machines", c.Status(t).IDs(), "0", "1", "2")
		for _, args := range [][]string{{"status", "--format", "json"}, {"show-controller"}} {
			if result := c.MustRun(t, args...); !saysStale(result) {
				t.Errorf("nothing says that this is stale:\n%s", result)
			}
		}
		result := c.MustFail(t, "add-machine")
		wantRefusal(t, result, "unreachable")
		for _, id := range lost {
			if !namesMachine(result.Stderr, id) {
				t.Errorf("machine %s is not named:\n%s", id, result)
			}
		}
	}
	step(t, "reads are stale and writes fail", readsAreStaleAndWritesFail)
	step(t, "also after the survivor restarts", func(t *testing.T) {
		nodes[survivor].PowerCut(t)
		nodes[survivor].PowerOn(t)
		readsAreStaleAndWritesFail(t)
	})

	step(t, "a second controller restores service", func(t *testing.T) {
		nodes[lost[0]].PowerOn(t)
		harness.Eventually(t, "status to be fresh", func() error {
			if result := c.Run(t, "status"); result.Code != 0 || saysStale(result) {
				return fmt.Errorf("got:\n%s", result)
			}
			return nil
		})
		addMachine(t, c, "--wait")
		wantMachines(t, c, "0", "1", "2", "3")
	})
}

func saysStale(result harness.Result) bool {
	return strings.Contains(strings.ToLower(result.Output()), "stale")
}

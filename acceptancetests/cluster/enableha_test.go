package cluster

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestRepeatingEnableHAAddsNothing(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "model-config", slowBoot)

	step(t, "at once", func(t *testing.T) {
		var commands []*harness.Command
		for range 6 {
			commands = append(commands, c.Start(t, "enable-ha"))
		}
		adders := 0
		for _, command := range commands {
			switch result := command.Wait(); {
			case result.Code != 0:
				t.Errorf("the command failed:\n%s", result)
			case strings.Contains(result.Output(), "adding machines: 1, 2\n"):
				adders++
			default:
				wantOutput(t, result, "maintaining machines: 0, 1, 2\n")
			}
		}
		if adders != 1 {
			t.Errorf("%d commands added machines; want one", adders)
		}
		wantMachines(t, c, "0", "1", "2")
	})

	step(t, "in sequence, while the machines boot", func(t *testing.T) {
		for _, args := range [][]string{{"enable-ha"}, {"enable-ha", "-n", "3"}, {"ensure-availability"}} {
			result := c.MustRun(t, args...)
			wantOutput(t, result, "maintaining machines: 0, 1, 2\n")
			waits := strings.Replace(result.Output(), "maintaining machines: 0, 1, 2\n", "", 1)
			if strings.Contains(waits, "adding machines") || !namesMachine(waits, "1") || !namesMachine(waits, "2") {
				t.Errorf("want only what machines 1 and 2 are waiting for:\n%s", result)
			}
		}
		status := c.Status(t)
		wantList(t, "joining machines", status.WithVote("adding-vote"), "1", "2")
		if state := status.Machines["1"].Agent.Current; state != "pending" {
			t.Errorf("a machine that has never started is %q; want pending", state)
		}
		wantMachines(t, c, "0", "1", "2")
	})

	step(t, "--wait gives up at its timeout", func(t *testing.T) {
		c.MustFail(t, "enable-ha", "--wait", "--timeout", "200ms")
		wantMachines(t, c, "0", "1", "2")
	})

	step(t, "with only one of them up", func(t *testing.T) {
		c.FinishBoot(t, "1")
		wantOutput(t, c.MustRun(t, "enable-ha"), "maintaining machines: 0, 1, 2\n")
		wantMachines(t, c, "0", "1", "2")
		c.FinishBoot(t, "2")
		c.WaitForControllers(t, "0", "1", "2")
	})

	step(t, "through each controller at once", func(t *testing.T) {
		var (
			calls sync.WaitGroup
			mu    sync.Mutex
			added []string
		)
		addresses := c.Show(t).Details.APIEndpoints
		for _, address := range slices.Concat(addresses, addresses) {
			client, ctx := c.Dial(t, address), harness.Context(t)
			calls.Go(func() {
				response, err := client.Controller().EnableHA(ctx, &musterv1.EnableHARequest{Count: 5})
				if err != nil {
					t.Errorf("through %s: %v", address, err)
				}
				mu.Lock()
				defer mu.Unlock()
				added = append(added, response.GetAdded()...)
			})
		}
		calls.Wait()
		wantList(t, "added", added, "3", "4")
		wantMachines(t, c, "0", "1", "2", "3", "4")
	})

	step(t, "with a controller down", func(t *testing.T) {
		c.Node(t, "2").PowerCut(t)
		c.WaitForAgents(t, "down", "2")
		wantOutput(t, c.MustRun(t, "enable-ha"), "maintaining machines: 0, 1, 2, 3, 4\n")
		wantMachines(t, c, "0", "1", "2", "3", "4")
	})
}

func TestStuckControllersAreRetriedUnderTheirNumbers(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "model-config", slowBoot, "provisioning-timeout=1s", "provisioning-retries=100")
	c.MustRun(t, "enable-ha")

	client := c.Dial(t)
	var timedOut []harness.Node
	harness.Eventually(t, "both first attempts to time out", func() error {
		status, err := client.Machines().Status(harness.Context(t), &musterv1.StatusRequest{Model: model, Machines: []string{"1", "2"}})
		if err != nil {
			return err
		}
		timedOut = nil
		for _, machine := range status.GetMachines() {
			if attempts := machine.GetAttempts(); len(attempts) > 0 && attempts[0].GetFailure().GetKind() == "timeout" {
				timedOut = append(timedOut, c.Instance(attempts[0].GetInstanceId()))
			}
		}
		if len(timedOut) != 2 {
			return fmt.Errorf("the machines are %v", status.GetMachines())
		}
		return nil
	})
	wantOutput(t, c.MustRun(t, "enable-ha"), "maintaining machines: 0, 1, 2\n")

	c.MustRun(t, "model-config", "--reset", "provisioning-timeout")
	c.FinishBoot(t, "1", "2")
	c.WaitForControllers(t, "0", "1", "2")
	wantMachines(t, c, "0", "1", "2")
	for _, node := range timedOut {
		wantReleased(t, node)
	}
}

func TestEnableHAConvertsExistingMachines(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	instances := c.Instances()

	wantOutput(t, c.MustRun(t, "enable-ha", "--to", "1,2", "--wait"), "converting machines: 1, 2\n")
	wantList(t, "voters", c.Status(t).WithVote("has-vote"), "0", "1", "2")
	wantOutput(t, c.MustRun(t, "enable-ha", "--to", "1,2"), "maintaining machines: 0, 1, 2\n")
	wantList(t, "instances", c.Instances(), instances...)

	// A converted machine must have all it needs to lead, the plugin included.
	c.WaitForControllers(t, "0", "1", "2")
	c.Node(t, "0").PowerCut(t)
	addMachine(t, c, "--wait")
}

func TestEnableHAPlacesNewControllers(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	c.MustRun(t, "enable-ha", "--to", "zone=c,zone=a", "--wait")
	status := c.Status(t)
	for id, zone := range map[string]string{"1": "c", "2": "a"} {
		if machine := status.Machines[id]; !strings.Contains(machine.Hardware, "availability-zone="+zone) {
			t.Errorf("machine %s has %q; want zone %s", id, machine.Hardware, zone)
		}
	}
}

func TestGrowingToFiveAndShrinkingToOne(t *testing.T) {
	t.Parallel()
	c := threeControllers(t)
	c.MustRun(t, "model-config", "provisioning-retries=7")

	wantOutput(t, c.MustRun(t, "enable-ha", "-n", "5", "--wait"), "adding machines: 3, 4\n")
	wantList(t, "voters", c.Status(t).WithVote("has-vote"), "0", "1", "2", "3", "4")
	c.WaitForControllers(t, "0", "1", "2", "3", "4")
	wantRefusal(t, c.MustFail(t, "enable-ha", "-n", "3"), "remove-machine")
	wantRefusal(t, c.MustFail(t, "remove-machine", "--no-prompt", "0", "1", "2", "3", "4"), "controller")

	remove(t, c, "0", "3")
	c.WaitForControllers(t, "1", "2", "4")
	remove(t, c, "1", "2")
	c.WaitForControllers(t, "4")
	wantMachines(t, c, "4")

	// The last to join now holds everything.
	wantConfig(t, c, "model-config", "provisioning-retries", "7")
	wantList(t, "the next machine", []string{addMachine(t, c, "--wait")}, "5")
}

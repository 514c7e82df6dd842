package power

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

type cluster struct{ *harness.Cluster }

type machine struct {
	harness.Machine
	Power  string `json:"power"`
	BootID string `json:"boot-id"`
}

func (c cluster) machine(t *testing.T, model, id string) machine {
	t.Helper()
	var status struct{ Machines map[string]machine }
	if err := json.Unmarshal([]byte(c.MustRun(t, "status", "-m", model, "--format", "json").Stdout), &status); err != nil {
		t.Fatal(err)
	}
	return status.Machines[id]
}

// await waits until a machine's agent has reported a boot, and check accepts the machine.
func (c cluster) await(t *testing.T, model, id, what string, check func(machine) bool) (m machine) {
	t.Helper()
	harness.Eventually(t, "machine "+id+" "+what, func() error {
		if m = c.machine(t, model, id); m.BootID == "" || !check(m) {
			return fmt.Errorf("it is %+v", m)
		}
		return nil
	})
	return m
}

func isUp(m machine) bool  { return m.Agent.Current == "started" }
func isOff(m machine) bool { return m.Agent.Current == "down" && m.Power == "off" }

func (c cluster) wantNewBoot(t *testing.T, model, id string, before machine) {
	t.Helper()
	if now := c.machine(t, model, id); now.BootID == before.BootID || now.InstanceID != before.InstanceID {
		t.Fatalf("machine %s was %+v, and is %+v; want a new boot of the same instance", id, before, now)
	}
}

func (c cluster) awaitOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%v to say %q", args, want), func() error {
		if result := c.Run(t, args...); !strings.Contains(strings.Join(strings.Fields(result.Output()), " "), want) {
			return fmt.Errorf("it gave %s", result)
		}
		return nil
	})
}

func says(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("want %q in:\n%s", want, text)
	}
}

func step(t *testing.T, name string, part func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func TestMachinesArePowerCycled(t *testing.T) {
	t.Parallel()
	c := cluster{harness.New(t).Bootstrap(t, "local", "site")}
	c.MustRun(t, "add-model", "prod")
	c.MustRun(t, "add-machine", "-n", "3", "--wait")
	recorder := testcharm.NewRecorder(t, c.Home)
	c.MustRun(t, "deploy", recorder.Charm("web", "").Folder(t), "--to", "0", "--wait")

	step(t, "a machine that is up only after a yes", func(t *testing.T) {
		before := c.await(t, "prod", "0", "to be up", isUp)
		says(t, c.RunWithInput(t, "n\n", "power-cycle", "web").Stderr, "nothing was changed")
		says(t, c.MustFail(t, "power-cycle", "9").Stderr, "machine 9 not found")
		result := c.RunWithInput(t, "y\n", "power-cycle", "web", "--wait")
		says(t, result.Stderr, "of model prod is up")
		says(t, result.Stderr, "completed: 1 of 1 done")
		c.wantNewBoot(t, "prod", "0", before)
		if starts := slices.DeleteFunc(recorder.Hooks(t, "web/0"), func(hook string) bool { return hook != "start" }); len(starts) != 2 {
			t.Errorf("start ran %d times; want once for each boot", len(starts))
		}
	})
	step(t, "a hung machine", func(t *testing.T) {
		before := c.await(t, "prod", "1", "to be up", isUp)
		c.ModelNode(t, "prod", "1").Freeze(t)
		c.MustRun(t, "power-cycle", "1", "--no-prompt", "--wait")
		c.wantNewBoot(t, "prod", "1", before)
	})

	step(t, "two of three that are down hold each other back", func(t *testing.T) {
		c.await(t, "prod", "2", "to be up", isUp)
		c.ModelNode(t, "prod", "1").PowerCut(t)
		c.ModelNode(t, "prod", "2").PowerCut(t)
		says(t, c.await(t, "prod", "1", "to be off", isOff).Instance.Message, "powered off")
		c.await(t, "prod", "2", "to be off", isOff)
		c.awaitOutput(t, `"muster power-cycle -m prod 1" to switch it on`, "doctor")
		c.MustRun(t, "model-config", "power-cycle-after=1s")
		c.awaitOutput(t, "2 of the model's 3 machines are down", "doctor")
	})
	step(t, "one that is off is switched on with no question", func(t *testing.T) {
		before := c.machine(t, "prod", "1")
		c.MustRun(t, "power-cycle", "1", "--wait")
		c.wantNewBoot(t, "prod", "1", before)
		c.await(t, "prod", "1", "to be on", func(m machine) bool { return m.Power == "" })
	})
	step(t, "but automatically only if the model asks for that", func(t *testing.T) {
		before := c.machine(t, "prod", "2")
		c.awaitOutput(t, "switched it off on purpose", "doctor")
		c.MustRun(t, "model-config", "power-cycle-when-off=true")
		c.await(t, "prod", "2", "to boot", func(m machine) bool { return m.BootID != before.BootID })
		says(t, c.MustRun(t, "operations", "--format", "json").Stdout, `"user":"(automatic)"`)
		says(t, c.MustRun(t, "audit-log", "--action", "power-cycle").Stdout, "(automatic)")
	})
}

func TestControllersArePowerCycled(t *testing.T) {
	t.Parallel()
	const model = "controller"
	c := cluster{harness.New(t).Bootstrap(t, "local", "site", "--config", "ha-election-timeout=1500ms")}
	says(t, c.MustFail(t, "power-cycle", "-m", model, "0", "--no-prompt").Stderr, "nothing would be left to switch it on")
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, "0", "1", "2")

	step(t, "the leader hands over first", func(t *testing.T) {
		leader := c.Leader(t)
		before := c.await(t, model, leader, "to be up", isUp)
		c.MustRun(t, "power-cycle", "-m", model, leader, "--no-prompt", "--wait")
		c.wantNewBoot(t, model, leader, before)
		c.WaitForControllers(t, "0", "1", "2")
	})
	step(t, "one that is down needs no turn, and goes before one that would wait for it", func(t *testing.T) {
		leader := c.Leader(t)
		followers := slices.DeleteFunc([]string{"0", "1", "2"}, func(id string) bool { return id == leader })
		follower := followers[1]
		before := c.await(t, model, follower, "to be up", isUp)
		c.Node(t, follower).PowerCut(t)
		c.WaitForAgents(t, "down", follower)
		c.MustRun(t, "power-cycle", "-m", model, followers[0], follower, "--no-prompt", "--wait")
		c.wantNewBoot(t, model, follower, before)
		c.WaitForControllers(t, "0", "1", "2")
	})
}

package healing

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// lostAfter is the least silence for which a controller is replaced.
const lostAfter = 5 * time.Second

func TestADeadControllerIsReplacedOnce(t *testing.T) {
	t.Parallel()
	const dead = "1"
	originals := []string{"0", "1", "2"}
	c := bootstrap(t, "--to", "zone=a")
	c.MustRun(t, "enable-ha", "--to", "zone=a,zone=b", "--wait")
	c.WaitForControllers(t, originals...)
	c.MustRun(t, "model-config", slowBoot)
	nodes := c.nodes(t)
	instance := c.shape(t).machine(dead).GetInstance().GetId()

	// awaitReplacement returns the one machine that has been ordered, once it is booting.
	awaitReplacement := func(t *testing.T) string {
		t.Helper()
		s := c.waitForShape(t, "a replacement", func(s shape) bool {
			extra := without(s.ids(), originals...)
			if len(extra) > 1 {
				t.Fatalf("machines %v were ordered for one controller", extra)
			}
			return len(extra) == 1 && s.machine(extra[0]).GetInstance().GetId() != ""
		})
		return without(s.ids(), originals...)[0]
	}

	var replacement string
	step(t, "one replacement is ordered, and is not itself replaced", func(t *testing.T) {
		nodes[dead].PowerCut(t)
		c.MustRun(t, "controller-config", "ha-replace-after=1s")
		replacement = awaitReplacement(t)
		for ordered := time.Now(); time.Since(ordered) < lostAfter+time.Second; time.Sleep(500 * time.Millisecond) {
			if now := awaitReplacement(t); now != replacement {
				t.Fatalf("machine %s gave way to %s", replacement, now)
			}
		}
		c.waitForShape(t, "the dead machine to name its replacement, and still vote", func(s shape) bool {
			return slices.Equal(s.voters(), originals) &&
				strings.Contains(s.machine(dead).GetController().GetMessage(), "machine "+replacement+" is to replace it")
		})
		c.MustRun(t, "enable-ha")
		c.waitForInstances(t, "0", "1", "2", replacement)
	})

	step(t, "it is cancelled when the controller comes back first", func(t *testing.T) {
		nodes[dead].PowerOn(t)
		c.WaitForControllers(t, originals...)
		c.waitForInstances(t, originals...)
	})

	step(t, "flapping causes no pile", func(t *testing.T) {
		for range 3 {
			nodes[dead].PowerCut(t)
			nodes[dead].PowerOn(t)
			c.WaitForControllers(t, originals...)
		}
		c.waitForInstances(t, originals...)
		nodes[dead].PowerCut(t)
		replacement = awaitReplacement(t)
		// What has been ordered goes ahead, and nothing more is.
		c.MustRun(t, "controller-config", "ha-replace-after=never")
		c.waitForInstances(t, "0", "1", "2", replacement)
	})

	step(t, "the replacement is in the least used zone", func(t *testing.T) {
		if zone := c.shape(t).machine(replacement).GetInstance().GetZone(); zone != "c" {
			t.Errorf("it is in zone %q", zone)
		}
	})

	step(t, "writes continue when it dies just after its promotion", func(t *testing.T) {
		nodes[replacement] = c.Node(t, replacement)
		c.FinishBoot(t, replacement)
		c.waitForShape(t, "the replacement to vote", func(s shape) bool { return slices.Contains(s.voters(), replacement) })
		nodes[replacement].PowerCut(t)
		c.wantWrite(t, 7)
		if voters := c.shape(t).voters(); !slices.Equal(voters, []string{"0", "2", replacement}) {
			t.Errorf("the voters are %v", voters)
		}
		nodes[replacement].PowerOn(t)
		c.WaitForControllers(t, "0", "2", replacement)
	})

	step(t, "the dead machine stays as an ordinary one, with its instance", func(t *testing.T) {
		machine := c.WaitForAgents(t, "down", dead).Machines[dead]
		if machine.Vote != "" || machine.Agent.Life != "" || machine.InstanceID != instance {
			t.Errorf("it is %+v", machine)
		}
		c.waitForInstances(t, "0", "1", "2", replacement)
	})

	step(t, "and is an ordinary machine when it returns", func(t *testing.T) {
		nodes[dead].PowerOn(t)
		if machine := c.WaitForAgents(t, "started", dead).Machines[dead]; machine.Vote != "" {
			t.Errorf("it is %+v", machine)
		}
		harness.Eventually(t, "its replica to be erased", func() error {
			if _, err := os.Stat(probe.ReplicaDir(nodes[dead])); !errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("it is still there: %v", err)
			}
			return nil
		})
		c.WaitForControllers(t, "0", "2", replacement)
		c.MustRun(t, "remove-machine", dead, "--no-prompt", "--wait")
		c.waitForInstances(t, "0", "2", replacement)
	})
}

func TestAStandbyTakesOverADeadVotersVote(t *testing.T) {
	t.Parallel()
	all := []string{"0", "1", "2", "3"}
	c := bootstrap(t)
	c.MustRun(t, "model-config", slowBoot)
	c.MustRun(t, "enable-ha", "-n", "5")
	c.MustRun(t, "remove-machine", "4", "--no-prompt")
	c.FinishBoot(t, "1", "2", "3")
	c.WaitForControllers(t, all...)
	nodes, dead := c.nodes(t), c.shape(t).leader()

	nodes[dead].PowerCut(t)
	s := c.waitForShape(t, "the standby to vote", func(s shape) bool { return slices.Equal(s.voters(), without(all, dead)) })
	if !slices.Equal(s.ids(), all) || s.machine(dead).GetLife() != musterv1.Life_LIFE_ALIVE {
		t.Errorf("the controller is %v", s)
	}

	// The cluster can now lose another.
	second := s.voters()[0]
	nodes[second].PowerCut(t)
	c.wantWrite(t, 7)

	nodes[dead].PowerOn(t)
	nodes[second].PowerOn(t)
	c.WaitForControllers(t, all...)
	c.waitForInstances(t, all...)
}

package healing

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
)

func TestAControllerIsTakenDownForMaintenance(t *testing.T) {
	t.Parallel()
	all := []string{"0", "1", "2"}
	c := bootstrap(t)
	says(t, c.MustFail(t, "maintenance", "0"), "it is the only voter")
	c.MustRun(t, "enable-ha", "--wait")
	c.WaitForControllers(t, all...)
	c.MustRun(t, "model-config", slowBoot)
	nodes := c.nodes(t)
	inMaintenance := func(s shape) []string {
		return slices.DeleteFunc(s.ids(), func(id string) bool { return s.machine(id).GetController().GetMaintenance() == nil })
	}

	step(t, "bad requests are refused", func(t *testing.T) {
		says(t, c.MustFail(t, "maintenance", "9"), "machine 9 not found")
		says(t, c.MustFail(t, "maintenance", "1", "--for", "0s"), "give from 1s")
		says(t, c.MustFail(t, "maintenance", "1", "--for", "1h", "--done"), "cannot be used with")
		says(t, c.MustRun(t, "maintenance", "1", "--done"), "was not in maintenance")
	})
	step(t, "of operators who ask at once, one succeeds", func(t *testing.T) {
		var asking []*harness.Command
		for _, id := range all {
			asking = append(asking, c.Start(t, "maintenance", id))
		}
		var granted []string
		for i, command := range asking {
			if result := command.Wait(); result.Code == 0 {
				granted = append(granted, all[i])
			} else {
				says(t, result, "would cost quorum", "is in maintenance")
			}
		}
		if shown := inMaintenance(c.shape(t)); len(granted) != 1 || !slices.Equal(shown, granted) {
			t.Fatalf("it was granted to %v, and shows on %v", granted, shown)
		}
		c.MustRun(t, "maintenance", granted[0], "--done")
	})

	resting := c.shape(t).leader()
	machine := map[string]string{"MACHINE": resting}
	// It may win any election, and then hands over again.
	anotherLeads := func(s shape) bool { return s.leader() != "" && s.leader() != resting }
	step(t, "the leader hands over, and everything shows it", func(t *testing.T) {
		says(t, runbook.Follow(t, c.Cluster, "Take a controller down for maintenance", machine), "it may be taken down")
		if s := c.waitForShape(t, "another to lead", anotherLeads); !slices.Equal(s.voters(), all) {
			t.Fatalf("the controller is %v", s)
		}
		for _, command := range []string{"status", "show-controller", "doctor"} {
			says(t, c.Run(t, command), "in maintenance for another 4h")
		}
		harness.Eventually(t, "show-controller to let it go down", func() error {
			if shown := c.Show(t).Machines[resting].Maintenance; shown == nil || !shown.MayGoDown {
				return fmt.Errorf("it has %+v", shown)
			}
			return nil
		})
	})
	step(t, "when another fails, it is to be kept up, and still does not lead", func(t *testing.T) {
		failed := c.waitForShape(t, "another to lead", anotherLeads).leader()
		nodes[failed].PowerCut(t)
		c.waitForShape(t, "a warning, under the third controller", func(s shape) bool {
			role := s.machine(resting).GetController()
			return s.leader() == without(all, resting, failed)[0] && !role.GetMaintenance().GetMayGoDown() && strings.Contains(role.GetMessage(), "keep it up")
		})
		says(t, c.MustFail(t, "doctor"), "quorum depends on a controller in maintenance")
		nodes[failed].PowerOn(t)
		c.WaitForControllers(t, all...)
	})
	step(t, "it is not replaced until the time runs out", func(t *testing.T) {
		nodes[resting].PowerCut(t)
		cut := time.Now()
		c.MustRun(t, "controller-config", "ha-replace-after=1s")
		c.waitForShape(t, "it to be down for longer than replacement takes", func(s shape) bool {
			if !slices.Equal(s.ids(), all) {
				t.Fatalf("the controllers are %v", s.ids())
			}
			return time.Since(cut) > lostAfter+time.Second && strings.Contains(s.machine(resting).GetController().GetMessage(), "keeps its vote")
		})
		// This may end before the command has seen it begin.
		c.Run(t, "maintenance", resting, "--for", "1s")
		c.waitForShape(t, "a replacement", func(s shape) bool { return len(s.ids()) == 4 && len(inMaintenance(s)) == 0 })
	})
	step(t, "more maintenance cancels the replacement", func(t *testing.T) {
		c.MustRun(t, "maintenance", resting)
		c.waitForInstances(t, all...)
		c.MustRun(t, "controller-config", "ha-replace-after=never")
		nodes[resting].PowerOn(t)
		c.WaitForControllers(t, all...)
		says(t, runbook.Follow(t, c.Cluster, "After maintenance", machine), "is out of maintenance")
		if shown := inMaintenance(c.shape(t)); len(shown) > 0 {
			t.Errorf("%v are in maintenance", shown)
		}
	})
}

func says(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Output(), text) {
			t.Errorf("the output lacks %q:\n%s", text, result)
		}
	}
}

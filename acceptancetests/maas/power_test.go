package maas

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestANodeIsPowerCycledAndKeepsItsDisk(t *testing.T) {
	t.Parallel()
	// This version answers only once the power is off, so no request needs repeating.
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes"), Version: "3.7.3"})
	s.shortenDoubt(t)
	s.bootstrap(t, "--to", "node-a", "--config", calmElections)
	id := s.addMachine(t, "node-b", "--wait")
	file := filepath.Join(s.sim.NodeRoot("node-b"), "data")
	must(t, os.WriteFile(file, []byte("kept"), 0o600))
	powerOff, powerOn := maassim.Match{Op: "power_off"}, maassim.Match{Op: "power_on"}

	step(t, "a new leader switches it on, and does not cut it again", func(t *testing.T) {
		hold := s.sim.Faults.Hold(powerOn)
		s.MustRun(t, "power-cycle", id, "--no-prompt")
		reached(t, hold)
		controller := s.Node(t, "0")
		controller.PowerCut(t)
		hold.Resume()
		controller.PowerOn(t)
		s.WaitForControllers(t, "0")
		s.MustRun(t, "show-operation", "1", "--watch")
		equal(t, "times switched off", s.sim.Count(powerOff), 1)
	})
	step(t, "a locked node is refused", func(t *testing.T) {
		must(t, s.sim.Operator.SetLocked("node-b", true))
		says(t, s.MustFail(t, "power-cycle", id, "--no-prompt", "--wait").Stderr, "locked in MAAS")
		must(t, s.sim.Operator.SetLocked("node-b", false))
		s.MustRun(t, "cancel-operation", "3")
	})
	step(t, "a node that stays down is power-cycled once", func(t *testing.T) {
		s.MustRun(t, "model-config", "power-cycle-after=1s")
		// MAAS still shows its power on, as for a node that has hung.
		s.Node(t, id).PowerCut(t)
		harness.Eventually(t, "an automatic power cycle", func() error {
			if result := s.Run(t, "show-operation", "5"); !strings.Contains(result.Stdout, "(automatic)") {
				return errors.New(result.String())
			}
			return nil
		})
		s.MustRun(t, "show-operation", "5", "--watch")
		equal(t, "times switched off", s.sim.Count(powerOff), 2)
	})
	step(t, "a cut that gets no answer is asked for again", func(t *testing.T) {
		lost := s.sim.Faults.Abandon(powerOff)
		s.MustRun(t, "power-cycle", id, "--no-prompt", "--wait")
		reached(t, lost)
		equal(t, "times switched on", s.sim.Count(powerOn), 3)
	})
	equal(t, "its file", read(t, file), "kept")
	equal(t, "deployments", s.sim.node(t, "node-b").Deployments, 1)
}

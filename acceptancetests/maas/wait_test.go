package maas

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// statusPause spaces out the looks at status. Each is a process, and machines
// take seconds to boot.
const statusPause = 700 * time.Millisecond

// waitUntil waits until status shows each machine as wanted. One that has gone
// is the zero machine.
func (s *site) waitUntil(t *testing.T, what string, ids []string, wanted func(harness.Machine) bool) {
	t.Helper()
	s.WaitFor(t, fmt.Sprintf("machines %v to %s", ids, what), func(status harness.Status) error {
		for _, id := range ids {
			if m := status.Machines[id]; !wanted(m) {
				time.Sleep(statusPause)
				return fmt.Errorf("machine %s is %+v", id, m)
			}
		}
		return nil
	})
}

func (s *site) waitUntilStarted(t *testing.T, ids ...string) {
	t.Helper()
	s.waitUntil(t, "start", ids, func(m harness.Machine) bool { return m.Agent.Current == "started" })
}

func (s *site) waitUntilGone(t *testing.T, ids ...string) {
	t.Helper()
	s.waitUntil(t, "go", ids, func(m harness.Machine) bool { return m.Agent.Current == "" })
}

func (s *site) waitForFailure(t *testing.T, ids ...string) {
	t.Helper()
	s.waitUntil(t, "fail", ids, func(m harness.Machine) bool { return m.Instance.Current == "provisioning error" })
}

func (s *site) waitUntilSaid(t *testing.T, text string, ids ...string) {
	t.Helper()
	s.waitUntil(t, fmt.Sprintf("say %q", text), ids, func(m harness.Machine) bool {
		return strings.Contains(m.Instance.Message, text) || strings.Contains(m.Agent.Message, text)
	})
}

func (sim *simulator) waitUntilReady(t *testing.T, hostname string) {
	t.Helper()
	harness.Eventually(t, hostname+" to be Ready", func() error {
		if node := sim.node(t, hostname); node.Status != maassim.Ready {
			return fmt.Errorf("its status is %d", node.Status)
		}
		return nil
	})
}

// waitUntilOffered waits until so many tagged nodes are free of any release
// that a change of leader left in doubt.
func (s *site) waitUntilOffered(t *testing.T, count int, tag string) {
	t.Helper()
	harness.Eventually(t, "the nodes to be free", func() error {
		plan := s.MustRun(t, "add-machine", "-n", strconv.Itoa(count), "--constraints", "tags="+tag, "--dry-run")
		if strings.Count(plan.Stdout, "would take") != count {
			return errors.New(plan.Stdout)
		}
		return nil
	})
}

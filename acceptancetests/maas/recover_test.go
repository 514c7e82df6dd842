package maas

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestARecoveryFromAnOldLogWipesNothing(t *testing.T) {
	t.Parallel()
	t.Run("when MAAS answers", func(t *testing.T) { recoverFromAnOldLog(t, true) })
	t.Run("when MAAS does not", func(t *testing.T) { recoverFromAnOldLog(t, false) })
}

func recoverFromAnOldLog(t *testing.T, maasAnswers bool) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes")})
	s.sim.enlist(t, "slow", "slow")
	s.bootstrap(t, "--bootstrap-constraints", "tags=openstack-ha", "--config", calmElections)
	s.MustRun(t, "enable-ha", "--constraints", "tags=openstack-ha", "--wait")
	ids := []string{"0", "1", "2"}
	s.WaitForControllers(t, ids...)
	leader := s.Leader(t)
	followers := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == leader })
	survivor, others := s.Node(t, followers[0]), []harness.Node{s.Node(t, followers[1]), s.Node(t, leader)}
	hostnames := s.hostnames(t, followers...)
	const leaving, acquired, waiting = "3", "4", "5"
	nodes := map[string]harness.Node{}

	step(t, "a controller stops hearing while three machines are half way", func(t *testing.T) {
		s.MustRun(t, "add-machine", "untagged", "--wait")
		nodes[leaving] = s.Node(t, leaving)
		nodes[leaving].Freeze(t)
		s.MustRun(t, "remove-machine", leaving, "--no-prompt")
		slow := s.sim.Faults.HoldBefore(deploy)
		s.addMachine(t, "slow")
		reached(t, slow)
		s.addMachine(t, "--constraints", "tags=late")
		probe.WaitForSameState(t, append(others, survivor)...)
		survivor.PowerCut(t)

		slow.Resume()
		s.sim.enlist(t, "late", "late")
		s.WaitForAgents(t, "started", acquired, waiting)
		s.MustRun(t, "remove-machine", leaving, "--keep-instance", "--force", "--no-prompt", "--wait")
		nodes[acquired], nodes[waiting] = s.Node(t, acquired), s.Node(t, waiting)
		for _, node := range append(others, nodes[leaving], nodes[acquired], nodes[waiting]) {
			node.PowerCut(t)
		}
	})
	step(t, "the recovery names what it holds", func(t *testing.T) {
		args, lateNode := []string{"recover", "--data-dir", survivor.Dir}, "late"
		if !maasAnswers {
			defer s.sim.Faults.Inject(maassim.Fault{Match: maassim.Match{Method: http.MethodGet}, Count: maassim.Always, Fail: maassim.InternalError}).Remove()
			args, lateNode = append(args, "--generation", "2"), "no node on record"
		}
		result := runbook.Musterd(t, "y\n", args...)
		equal(t, result.String(), result.Code, 0)
		says(t, result.Stdout, fmt.Sprintf(`Recovered "prod" on machine %s of model controller (%s`, followers[0], hostnames[0]))
		says(t, result.Stderr,
			fmt.Sprintf("machine %s of model controller (%s", followers[1], hostnames[1]),
			"machine 3 of model controller (untagged", "machine 4 of model controller (slow", "machine 5 of model controller ("+lateNode,
			`"muster remove-machine -m controller 3"`, `"muster retry-provisioning -m controller 4"`)
	})
	step(t, "the held machines say how their wait ends", func(t *testing.T) {
		survivor.PowerOn(t)
		status := s.WaitForControllers(t, followers[0])
		s.MustRun(t, "reconnect")
		says(t, status.Machines[leaving].Instance.Message, "held since", `"muster remove-machine -m controller 3"`)
		says(t, status.Machines[acquired].Instance.Message, "may have started on slow", "when its agent reports in")
		says(t, status.Machines[waiting].Instance.Message, "may have started on", `"muster retry-provisioning -m controller 5"`)
		says(t, s.Run(t, "doctor").Stdout, "may have started on slow", `"muster remove-machine -m controller 3"`)
	})
	step(t, "they go on, on the nodes that they had, when their agents report in", func(t *testing.T) {
		nodes[acquired].PowerOn(t)
		nodes[waiting].PowerOn(t)
		s.WaitForAgents(t, "started", acquired, waiting)
		s.WaitFor(t, "their nodes to be on record", func(status harness.Status) error {
			for id, hostname := range map[string]string{acquired: "slow", waiting: "late"} {
				if m := (machine{Machine: status.Machines[id]}); m.hostname() != hostname || m.Instance.Current != "running" {
					return fmt.Errorf("machine %s is %+v", id, m)
				}
			}
			return nil
		})
	})
	step(t, "the node that was to be kept is kept", func(t *testing.T) {
		if maasAnswers {
			s.remove(t, leaving, "--force")
		} else {
			s.remove(t, leaving, "--force", "--keep-instance")
		}
		equal(t, "releases", len(s.sim.Releases()), 0)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c", "untagged", "slow", "late")
		must(t, s.sim.Operator.Release("untagged"))
	})
}

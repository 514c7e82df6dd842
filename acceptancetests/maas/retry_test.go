package maas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestFailedDeploymentsAreRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")

	step(t, "by itself, on another node or else the same", func(t *testing.T) {
		// The next attempt waits for the failed node's release.
		resume := s.sim.Operator.StallReleases(maassim.Releasing)
		storage, compute := s.addMachine(t, "--constraints", "tags=storage"), s.addMachine(t, "--constraints", "tags=compute")
		s.waitForFailure(t, storage, compute)
		s.waitUntilSaid(t, "Failed deployment: ", storage, compute)
		resume()
		s.waitUntilStarted(t, storage, compute)
		equal(t, "attempts", s.machine(t, compute).history(), "broken failed, sound succeeded")
		m := s.machine(t, storage)
		equal(t, "attempts", m.history(), "flaky failed, flaky succeeded")
		says(t, m.Attempts[0].Reason, "Failed deployment: ")
		deploys := s.sim.Requests(maassim.Match{Op: "deploy", Node: "flaky"})
		equal(t, "the retry backed off", deploys[1].Time.Sub(deploys[0].Time).Seconds() >= 3, true)
		s.sim.wantOwned(t, "controller", "flaky", "sound")

		says(t, s.MustFail(t, "retry-provisioning", storage).Stderr, "cannot retry machine "+storage, "started")
		says(t, s.MustRun(t, "retry-provisioning", "--all").Stdout, "nothing to retry")
		s.remove(t, storage, compute)
	})

	s.MustRun(t, "model-config", "provisioning-retries=0")
	step(t, "on request, under the same number", func(t *testing.T) {
		says(t, s.MustFail(t, "add-machine", "--constraints", "tags=compute", "--wait").Stderr, "broken", "Failed deployment: ")
		says(t, s.MustRun(t, "status").Stdout, "Failed deployment: ")
		s.waitForFailure(t, "3")
		s.sim.wantOwned(t, "controller", "broken")
		audited := strings.Count(s.MustRun(t, "audit-log").Stdout, "retry-provisioning")
		plan := s.MustRun(t, "retry-provisioning", "--all", "--dry-run")
		says(t, plan.Output(), "will retry machine 3 (host broken, model ", "and release broken", "nothing was changed")
		refused := s.MustFail(t, "retry-provisioning", "0", "3", "--dry-run")
		says(t, refused.Stderr, "cannot retry machine 0")
		equal(t, "the plan for the other machine", refused.Stdout, plan.Stdout)
		equal(t, "attempts after a dry run", s.machine(t, "3").history(), "broken failed")
		equal(t, "a dry run is audited", strings.Count(s.MustRun(t, "audit-log").Stdout, "retry-provisioning"), audited)
		mixed := s.MustFail(t, "retry-provisioning", "0", "3")
		says(t, mixed.Output(), "cannot retry machine 0", "retrying machine 3")
		s.waitUntilStarted(t, "3")
		equal(t, "attempts", s.machine(t, "3").history(), "broken failed, sound succeeded")
		s.sim.wantOwned(t, "controller", "sound")
		s.remove(t, "3")
	})
	step(t, "whatever was done to the failed nodes by hand", func(t *testing.T) {
		hostnames := []string{"untouched", "released", "marked", "retagged", "reused"}
		var ids []string
		for _, hostname := range hostnames {
			s.sim.enlist(t, hostname, hostname, func(n *maassim.Node) { n.FailDeploys = 1 })
			ids = append(ids, s.addMachine(t, "--constraints", "tags="+hostname))
		}
		s.waitForFailure(t, ids...)
		s.sim.enlist(t, "for-marked", "marked")
		s.sim.enlist(t, "for-reused", "reused")
		must(t, s.sim.Operator.Release("released"))
		must(t, s.sim.Operator.MarkBroken("marked"))
		must(t, s.sim.Operator.SetTags("retagged"))
		must(t, s.sim.Operator.SetTags("sound", "compute", "retagged"))
		must(t, s.sim.Operator.Release("reused"))
		s.sim.waitUntilReady(t, "reused")
		must(t, s.sim.Operator.Allocate("reused", maassim.DefaultUser, ""))

		retried := s.MustRun(t, "retry-provisioning", "--all", "--wait")
		for _, id := range ids {
			says(t, retried.Stdout, "retrying machine "+id)
		}
		want := []string{"untouched", "released", "for-marked", "sound", "for-reused"}
		equal(t, "nodes", fmt.Sprint(s.hostnames(t, ids...)), fmt.Sprint(want))
		equal(t, "the broken node", s.sim.node(t, "marked").Status, maassim.Broken)
		s.sim.wantOwned(t, append(want, "controller")...)
		s.remove(t, ids...)
	})
	step(t, "while waiting for capacity, with new constraints or a new place", func(t *testing.T) {
		ids := s.addMachines(t, "-n", "2", "--constraints", "tags=gpu")
		s.waitUntilSaid(t, `MAAS has no tag "gpu"`, ids...)
		says(t, s.MustRun(t, "retry-provisioning", ids[0], "--dry-run").Stdout, "nothing to release")
		s.MustRun(t, "retry-provisioning", ids[0], "--constraints", "tags=storage")
		s.MustRun(t, "retry-provisioning", ids[1], "--constraints", "tags=compute", "--to", "sound.maas")
		s.waitUntilStarted(t, ids...)
		s.sim.wantOwned(t, "controller", "flaky", "sound")
	})
}

func TestStuckMachines(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	const neverJoins = "cloudinit-userdata=preruncmd: [exit 1]"

	step(t, "can be removed at any stage", func(t *testing.T) {
		for _, hold := range []func() *maassim.Hold{
			func() *maassim.Hold { return s.sim.Faults.HoldBefore(allocate) },
			func() *maassim.Hold { return s.sim.Faults.Hold(allocate) },
			func() *maassim.Hold { return s.sim.Faults.Hold(deploy) },
		} {
			held := hold()
			id := s.addMachine(t, "sound.maas")
			reached(t, held)
			s.MustRun(t, "remove-machine", id, "--no-prompt")
			held.Resume()
			s.waitUntilGone(t, id)
			s.sim.wantOwned(t, "controller")
		}
		s.MustRun(t, "model-config", neverJoins)
		id := s.addMachine(t, "sound.maas")
		s.waitUntilSaid(t, "waiting for the agent", id)
		s.remove(t, id)
		s.sim.wantOwned(t, "controller")
	})
	step(t, "time out and are retried under their own number", func(t *testing.T) {
		id := s.addMachine(t, "sound.maas")
		s.waitUntilSaid(t, "waiting for the agent", id)
		// The next attempt waits here while the settings are put right.
		next := s.sim.Faults.HoldBefore(allocate)
		s.MustRun(t, "model-config", "provisioning-timeout=1s")
		reached(t, next)
		s.MustRun(t, "model-config", "--reset", "provisioning-timeout,cloudinit-userdata")
		next.Resume()
		s.waitUntilStarted(t, id)
		m := s.machine(t, id)
		equal(t, "attempts", m.history(), "sound failed, sound succeeded")
		says(t, m.Attempts[0].Reason, "did not join within provisioning-timeout")
		s.remove(t, id)
	})
	step(t, "wait rather than take an architecture that has no agent", func(t *testing.T) {
		s.sim.enlist(t, "mainframe", "exotic", func(n *maassim.Node) { n.Arch = "s390x" })
		allocations := s.sim.Count(allocate)
		ids := []string{s.addMachine(t, "--constraints", "tags=exotic"), s.addMachine(t, "mainframe.maas")}
		s.waitUntilSaid(t, "muster has no agent for s390x", ids...)
		says(t, s.MustFail(t, "add-machine", "--constraints", "arch=s390x", "--wait").Stderr, "no agent for s390x")
		equal(t, "allocations", s.sim.Count(allocate), allocations)
	})
	step(t, "pause when many fail alike, until asked to go on", func(t *testing.T) {
		var rack []string
		for i := range 5 {
			rack = append(rack, fmt.Sprintf("rack-%d", i))
			s.sim.enlist(t, rack[i], "rack", func(n *maassim.Node) { n.FailDeploys = 1000 })
		}
		ids := s.addMachines(t, "-n", "5", "--constraints", "tags=rack")
		s.waitUntilSaid(t, "machines failed alike, so retries are paused", ids...)
		s.sim.wantOwned(t, "controller")
		for _, hostname := range rack {
			must(t, s.sim.Operator.FailDeploys(hostname, 0))
		}
		s.remove(t, ids[2:]...)
		s.MustRun(t, "retry-provisioning", ids[0], "--wait")
		// One success shows that the cause has gone.
		s.waitUntilStarted(t, ids[1])
		s.sim.wantOwned(t, append(s.hostnames(t, ids[:2]...), "controller")...)
	})
}

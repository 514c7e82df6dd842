package maas

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// quarantines returns the listing, as in "web-1 manual", with "over limit" after a node that may still be taken.
func (s *site) quarantines(t *testing.T) (nodes []string) {
	t.Helper()
	var listing struct {
		Nodes []struct {
			Name, Cause string
			Quarantined bool
		}
	}
	must(t, json.Unmarshal([]byte(s.MustRun(t, "quarantined", "--format", "json").Stdout), &listing))
	for _, node := range listing.Nodes {
		line := node.Name + " " + node.Cause
		if !node.Quarantined {
			line += " over limit"
		}
		nodes = append(nodes, line)
	}
	return nodes
}

// The site has under 20 nodes, so muster quarantines only one by itself.
func TestBadNodesAreQuarantined(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	deploys := func(hostname string) int { return s.sim.Count(maassim.Match{Op: "deploy", Node: hostname}) }

	t.Run("apply does not take a dead machine's node again", func(t *testing.T) {
		s.sim.enlist(t, "web-1", "web")
		s.sim.enlist(t, "web-2", "web")
		s.sim.enlist(t, "db-1", "db")
		fleet := s.file(t, "fleet.yaml", "machines:\n  web:\n    constraints: tags=web\n")
		s.MustRun(t, "apply", fleet, "--wait")
		db := s.addMachine(t, "db-1.maas", "--wait")
		s.MAASNode("web-1").PowerCut(t)
		s.MAASNode("db-1").PowerCut(t)
		s.WaitForAgents(t, "down", "1", db)

		plan := s.MustRun(t, "remove-machine", "1", "--dry-run")
		removed := s.MustRun(t, "remove-machine", "1", db, "--no-prompt", "--wait")
		s.sim.waitUntilReady(t, "web-1")
		s.MustRun(t, "apply", fleet, "--wait")
		s.sim.wantOwned(t, "controller", "web-2")
		says(t, plan.Stdout, "web-1 will be quarantined")
		says(t, removed.Output(), "web-1 is quarantined", "muster unquarantine web-1", "db-1 is not quarantined", "a tenth of the nodes")
		wantSet(t, "quarantines", s.quarantines(t), "web-1 removed-while-down", "db-1 removed-while-down over limit")
		says(t, s.MustRun(t, "quarantined").Output(), "over limit", "machine 1 of model controller", "muster unquarantine")
		says(t, s.Run(t, "doctor").Stdout, "muster unquarantine web-1", "muster quarantine db-1")
		s.MustRun(t, "unquarantine", "web-1", "db-1")
		wantSet(t, "quarantines", s.quarantines(t))
	})
	t.Run("two machines do not pass a bad node between them", func(t *testing.T) {
		s.sim.enlist(t, "rack-good", "rack")
		s.sim.enlist(t, "rack-bad", "rack", func(n *maassim.Node) { n.FailDeploys = 1000 })
		s.addMachine(t, "rack-good.maas", "--wait")
		ids := s.addMachines(t, "-n", "2", "--constraints", "tags=rack")
		s.waitUntilSaid(t, "rack-bad matches, but is quarantined. To use it again: muster unquarantine rack-bad", ids...)
		equal(t, "deployments", deploys("rack-bad"), 2)
		wantSet(t, "quarantines", s.quarantines(t), "rack-bad failed-deployments")

		s.remove(t, ids[1])
		must(t, s.sim.Operator.FailDeploys("rack-bad", 0))
		s.MustRun(t, "unquarantine", "rack-bad")
		s.waitUntilStarted(t, ids[0])
	})
	t.Run("a model's bad user data blames no node", func(t *testing.T) {
		s.sim.enlist(t, "blameless", "blameless")
		s.sim.enlist(t, "bystander", "bystander")
		s.MustRun(t, "add-model", "typo", "--no-switch", "--config", "cloudinit-userdata=preruncmd: [exit 1]",
			"--config", "provisioning-timeout=1s", "--config", "provisioning-retries=1")
		failing := s.Start(t, "add-machine", "-m", "typo", "blameless.maas", "--wait")
		s.addMachine(t, "bystander.maas", "--wait")
		says(t, failing.Wait().Stderr, "did not join")
		equal(t, "attempts", strings.Count(s.MustRun(t, "show-machine", "-m", "typo", "0").Stdout, "outcome: failed"), 2)
		wantSet(t, "quarantines", s.quarantines(t))
	})
}

// No machine here would suit the idle nodes, so no offer has them.
func TestTheLimitOnQuarantineIsATenthOfTheWholeSite(t *testing.T) {
	t.Parallel()
	f := fleet{newSite(t, maassim.Config{Inventory: inventory(t, "failed-deployment")})}
	f.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	idle := func(prefix string, count int) {
		for i := range count {
			f.sim.enlist(t, fmt.Sprint(prefix, i), "idle", func(n *maassim.Node) { n.Pool = "spare" })
		}
	}
	idle("idle-", 20)
	f.sim.enlist(t, "web-1", "web")
	f.sim.enlist(t, "db-1", "db")
	exits(t, 0, f.apply(t, "  web: {constraints: tags=web}\n", "--wait"))
	f.MustRun(t, "deploy", testcharm.NewRecorder(t, f.Home).Charm("db", "").Archive(t), "--constraints", "tags=db", "--wait")
	f.MAASNode("web-1").PowerCut(t)
	f.MAASNode("db-1").PowerCut(t)
	f.WaitForAgents(t, "down", "1", "2")
	want := []string{"web-1 removed-while-down", "db-1 removed-while-down"}

	step(t, "for the down machines that --prune and remove-unit release", func(t *testing.T) {
		const renamed = "  front: {constraints: tags=web}\n"
		exits(t, 1, f.apply(t, renamed, "--prune", "--dry-run"), "web-1 will be quarantined", "front is short by 1")
		exits(t, 0, f.apply(t, "  web: {count: 0}\n", "--prune", "--no-prompt", "--wait"), "web-1 is quarantined")
		f.sim.waitUntilReady(t, "web-1")
		exits(t, 1, f.apply(t, renamed, "--dry-run"), "web-1 matches, but is quarantined")
		says(t, f.MustRun(t, "remove-unit", "db/0", "--dry-run").Stdout, "db-1 will be quarantined")
		says(t, f.MustRun(t, "remove-unit", "db/0", "--no-prompt").Output(), "db-1 is quarantined")
		wantSet(t, "quarantines", f.quarantines(t), want...)
	})
	step(t, "for a node that keeps failing", func(t *testing.T) {
		idle("later-", 10)
		f.waitUntilSaid(t, "broken matches, but is quarantined", f.addMachine(t, "broken.maas"))
		wantSet(t, "quarantines", f.quarantines(t), append(want, "broken failed-deployments")...)
	})
}

func TestQuarantineByHand(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "failed-deployment")
	hardware.VMHosts = []maassim.VMHost{{Name: "hypervisor", Zone: "annex", Cores: 8, Mem: 16384, Spaces: []string{"space-first"}}}
	s := newSite(t, maassim.Config{Inventory: hardware})
	s.bootstrap(t, "--bootstrap-constraints", "tags=juju")
	s.sim.enlist(t, "suspect", "juju")

	step(t, "names only a node that exists", func(t *testing.T) {
		says(t, s.MustFail(t, "quarantine", "suspect", "susepct").Stderr, `node "susepct" not found`)
		says(t, s.MustFail(t, "quarantine", "hypervisor").Stderr, "not found")
		says(t, s.MustFail(t, "unquarantine", "susepct").Stderr, "not found")
		wantSet(t, "quarantines", s.quarantines(t))
		says(t, s.MustRun(t, "quarantine", s.sim.node(t, "suspect").SystemID, "--reason", "DIMM errors").Output(), "quarantined node suspect")
		says(t, s.MustRun(t, "quarantine", "suspect.maas").Output(), "already quarantined")
		says(t, s.MustRun(t, "quarantined", "--format", "yaml").Stdout, "reason: DIMM errors", "user: admin")
		says(t, s.MustRun(t, "audit-log").Stdout, "quarantine", "DIMM errors")
	})
	step(t, "keeps the node from every way of taking it", func(t *testing.T) {
		const barred = "suspect matches, but is quarantined"
		says(t, s.MustRun(t, "add-machine", "suspect.maas", "--dry-run").Output(), barred)
		says(t, s.MustRun(t, "enable-ha", "--dry-run").Output(), barred)
		ids := []string{s.addMachine(t, "suspect.maas"), s.addMachine(t, "--constraints", "tags=juju"), s.addMachine(t, "--constraints", "tags=none")}
		s.MustRun(t, "retry-provisioning", ids[2], "--to", "suspect.maas")
		s.waitUntilSaid(t, barred, ids...)
		s.sim.wantOwned(t, "controller")
		s.remove(t, ids[1:]...)
		s.MustRun(t, "unquarantine", "suspect")
		s.waitUntilStarted(t, ids[0])
	})
	step(t, "leaves the node's machine running", func(t *testing.T) {
		says(t, s.MustRun(t, "quarantine", "suspect").Output(), "machine 1 of model controller")
		s.MustRun(t, "exec", "--machine", "1", "true")
		s.sim.wantOwned(t, "controller", "suspect")
	})
	step(t, "does not stand in the way of a virtual machine", func(t *testing.T) {
		s.sim.enlist(t, "metal", "metal", func(n *maassim.Node) { n.Zone = "annex" })
		s.MustRun(t, "quarantine", "metal")
		s.sim.vms++
		s.addMachine(t, "zone=annex", "--wait")
		equal(t, "the quarantined node", s.sim.node(t, "metal").Status, maassim.Ready)
	})
}

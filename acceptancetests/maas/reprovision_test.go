package maas

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/standin"
	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

var resumeHint = regexp.MustCompile(`resume-operation (?:-m \S+ )?(\d+)`)

// awaitMessage waits until a machine's instance says something, and returns all that it says.
func (s *site) awaitMessage(t *testing.T, id, part string) (message string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("machine %s to say %q", id, part), func() error {
		if message = s.machine(t, id).Instance.Message; !strings.Contains(message, part) {
			return fmt.Errorf("it says %q", message)
		}
		return nil
	})
	return message
}

func TestReprovisioning(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "two-spaces")})
	s.shortenDoubt(t)
	standin.Install(t, s.Sandbox, "lxd")
	s.bootstrap(t, "--to", "node-a", "--config", calmElections, "--config", "juju-ha-space=space-isolated")
	s.MustRun(t, "add-model", "web", "--config", "provisioning-retries=0")
	hooks := testcharm.NewRecorder(t, s.Home)
	site := hooks.Charm("site", "").WithMetadata("peers: {ring: ring}").With(testcharm.Files{
		"manifest.yaml": "bases:\n- {name: ubuntu, channel: '22.04'}\n- {name: ubuntu, channel: '24.04'}\n",
	}).Archive(t)
	for i, hostname := range []string{"rack-0", "rack-1"} {
		s.sim.enlist(t, hostname, "rack")
		equal(t, "the new machine", s.addMachine(t, "--constraints", "tags=rack", "--label", "front", "--base", "ubuntu@22.04"), fmt.Sprint(i))
		s.WaitForModel(t, "web", "it to take "+hostname, func(status harness.Status) error {
			if status.Machines[fmt.Sprint(i)].InstanceID != s.sim.node(t, hostname).SystemID {
				return fmt.Errorf("the machines are %+v", status.Machines)
			}
			return nil
		})
	}
	s.MustRun(t, "deploy", site, "-n", "3", "--to", "0,1,lxd:0", "--base", "ubuntu@22.04", "--wait")
	installs := func(t *testing.T, unit string) int {
		t.Helper()
		return len(slices.DeleteFunc(hooks.Hooks(t, unit), func(hook string) bool { return hook != "install" }))
	}
	reprovision := func(args ...string) []string {
		return append([]string{"reprovision-machine", "--no-prompt", "--wait"}, args...)
	}

	step(t, "asks first, and refuses what would not come back", func(t *testing.T) {
		says(t, s.MustFail(t, "reprovision-machine", "0").Stderr, "prod:web", "rack-0", "0/lxd/0", "site/0", "site/2", "aborted")
		says(t, s.MustRun(t, "reprovision-machine", "front", "--dry-run").Stdout, "machine 0", "rack-0", "machine 1", "rack-1")
		says(t, s.MustRun(t, "reboot", "0", "--dry-run").Stdout, "rack-0, model prod:web) with container 0/lxd/0, unit site/0, unit site/2")
		says(t, s.MustFail(t, reprovision("-m", "controller", "0")...).Stderr, "only controller", "enable-ha")
		says(t, s.MustFail(t, reprovision("0", "--base", "ubuntu@16.04")...).Stderr, "site/0", "does not support")
		says(t, s.MustFail(t, reprovision("0", "--new-node")...).Stderr, "no other node")
		s.MustRun(t, "lock-machine", "0/lxd/0")
		s.wantMarkedAs(t, "rack-0", "0/locked")
		says(t, s.MustFail(t, reprovision("0")...).Stderr, "0/lxd/0", "locked")
		s.MustRun(t, "unlock-machine", "0/lxd/0")
		must(t, s.sim.Operator.SetLocked("rack-0", true))
		says(t, s.MustFail(t, reprovision("0")...).Stderr, "locked in MAAS")
		must(t, s.sim.Operator.SetLocked("rack-0", false))
		equal(t, "releases", len(s.sim.Releases()), 0)
	})
	step(t, "keeps the node from a machine that waits for one, and brings back the container and the units", func(t *testing.T) {
		waiting := s.addMachine(t, "--constraints", "tags=rack")
		leftover := filepath.Join(s.sim.NodeDir("rack-0"), "leftover")
		must(t, os.WriteFile(leftover, nil, 0o600))
		container := s.ModelStatus(t, "web").Machines["0"].Containers["0/lxd/0"].InstanceID
		s.MustRun(t, reprovision("0")...)
		// The stand-in's containers are not on their host's disks.
		s.Instance(container).Scrap(t)

		if _, err := os.Stat(leftover); !os.IsNotExist(err) {
			t.Errorf("the disk was not wiped: %v", err)
		}
		equal(t, "the node", s.machine(t, "0").hostname(), "rack-0")
		equal(t, "the waiting machine's attempts", s.machine(t, waiting).history(), "")
		s.remove(t, waiting)
		status := s.ModelStatus(t, "web")
		equal(t, "the container's agent", status.Machines["0"].Containers["0/lxd/0"].Agent.Current, "started")
		for unit, want := range map[string]int{"site/0": 2, "site/1": 1, "site/2": 2} {
			equal(t, "the installs of "+unit, installs(t, unit), want)
			equal(t, "the status of "+unit, status.Unit(unit).Workload.Current, "active")
		}
		says(t, s.MustRun(t, "exec", "--machine", "front", "echo $MUSTER_MACHINE_ID").Stdout, "0: 0", "1: 1")
	})
	step(t, "waits for a node that someone has taken, until it is told to take another", func(t *testing.T) {
		hold := s.sim.Faults.HoldBefore(allocate)
		operation := s.Start(t, reprovision("1")...)
		reached(t, hold)
		must(t, s.sim.Operator.Allocate("rack-1", "someone", ""))
		hold.Resume()
		says(t, s.awaitMessage(t, "1", "waiting to take rack-1"), "muster reprovision-machine -m web --new-node 1")
		s.sim.enlist(t, "rack-2", "rack")
		s.MustRun(t, reprovision("1", "--new-node")...)
		equal(t, "the first command's exit code", operation.Wait().Code, 0)
		equal(t, "the node", s.machine(t, "1").hostname(), "rack-2")
		equal(t, "the owner of rack-1", s.sim.node(t, "rack-1").Owner, "someone")

		address := s.sim.node(t, "rack-2").Addresses[0].String()
		harness.Eventually(t, "site/0 to see its peer's new address", func() error {
			if seen := s.Run(t, "exec", "--unit", "site/0", "relation-get -r $(relation-ids ring) ingress-address site/1"); strings.TrimSpace(seen.Stdout) != address {
				return fmt.Errorf("want %s:\n%s", address, seen)
			}
			return nil
		})
	})
	step(t, "replaces a machine that is down, and goes on after a failed deployment", func(t *testing.T) {
		s.sim.enlist(t, "rack-3", "rack", func(n *maassim.Node) { n.FailDeploys = 1 })
		s.MAASNode("rack-2").PowerCut(t)
		failed := s.MustFail(t, reprovision("rack-2", "--new-node", "--base", "ubuntu@24.04")...)
		says(t, failed.Stderr, "Failed deployment", "resume-operation")
		s.MustRun(t, "resume-operation", resumeHint.FindStringSubmatch(failed.Stderr)[1], "--wait")
		equal(t, "the node", s.machine(t, "1").hostname(), "rack-3")
		equal(t, "its series", s.sim.node(t, "rack-3").Series, "noble")
		equal(t, "the installs of site/1", installs(t, "site/1"), 3)
		equal(t, "the deployments of the old node", s.sim.node(t, "rack-2").Deployments, 1)
		s.MustRun(t, "destroy-model", "web", "--no-prompt")
	})
	step(t, "takes the leader out of raft, and has it join again", func(t *testing.T) {
		s.MustRun(t, "switch", "controller")
		s.MustRun(t, "enable-ha", "--to", "node-b,node-c", "--wait")
		says(t, s.MustFail(t, reprovision("0", "--base", "ubuntu@18.04")...).Stderr, "MAAS has no amd64 image for ubuntu@18.04")
		hold := s.sim.Faults.HoldBefore(deploy)
		operation := s.Start(t, reprovision("0")...)
		reached(t, hold)
		s.MustRun(t, "enable-ha")
		wantSet(t, "the controllers meanwhile", s.Status(t).IDs(), "0", "1", "2")
		hold.Resume()
		if result := operation.Wait(); result.Code != 0 {
			t.Fatal(result)
		}
		wantSet(t, "the voters", s.Status(t).WithVote("has-vote"), "0", "1", "2")
		equal(t, "the deployments of node-a", s.sim.node(t, "node-a").Deployments, 2)
		s.sim.wantOwned(t, "node-a", "node-b", "node-c")
	})
}
